#include "runtime/region.h"

#include "base/buffer.h"

namespace sanderling {

size_t Storage::bytes() const { return byte_count(type.dtype, values_of(type.shape)); }

}  // namespace sanderling
