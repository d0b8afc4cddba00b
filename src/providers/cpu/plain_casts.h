#pragma once

#include "providers/cpu/simd/loops.h"

namespace sanderling::cpu {

/// Loops in plain C++ for the casts among Bool, F32, F64 and integers of 8 to 64 bits, except from
/// floats to integers of 8 or 16 bits; and between F32 and the narrower floats, except BF16 and
/// F8E8M0. Null for others.
Loop find_plain_cast(DType to, DType from);

/// From F64 to F32, with the last bit set if any was lost. Rounding that to a narrower float gives
/// what rounding the F64 would.
Loop cast_to_odd();

}  // namespace sanderling::cpu
