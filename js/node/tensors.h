// Values as js/src/packing.ts has them. Both ways, their elements are copied.
#pragma once

#include "js/node/value.h"
#include "sanderling/info.h"

namespace sanderling::js {

AnyValue unpack(const Value& packed);
/// Undefined for a sequence or an empty optional.
Value pack(const AnyValue& value, bool is_map);

}  // namespace sanderling::js
