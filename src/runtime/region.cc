#include "runtime/region.h"

#include <algorithm>
#include <array>

#include "base/buffer.h"

namespace sanderling {

size_t Storage::bytes_of(const TensorType& type) {
  // A decoding step asks this of hundreds of storages, so it does not allocate.
  std::array<int64_t, Graph::kMaxRank> lengths;
  std::ranges::transform(type.shape, lengths.begin(), &Dim::value);
  return byte_count(type.dtype, std::span(lengths).first(type.shape.size()));
}

}  // namespace sanderling
