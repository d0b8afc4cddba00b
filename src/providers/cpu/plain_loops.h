#pragma once

#include "providers/cpu/simd/loops.h"

namespace sanderling::cpu {

/// Loops in plain C++ for what masks and indices need, and F64. Null if there is none.
/// `operand` is the type of the last argument.
Loop find_plain_loop(Opcode opcode, DType result, DType operand);

}  // namespace sanderling::cpu
