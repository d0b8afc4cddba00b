#pragma once

#include "providers/cpu/simd/loops.h"

namespace sanderling::cpu {

/// Loops in plain C++, which is compiled once and not for each instruction set: all that integers
/// of 8 to 64 bits can do, logic, and F64's cheaper opcodes. Null if there is none.
/// `operand` is the type of the last argument.
Loop find_plain_loop(Opcode opcode, DType operand);

}  // namespace sanderling::cpu
