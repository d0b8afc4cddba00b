// The scalar expressions that a Map, or another op's epilogue, computes for each element.
#pragma once

#include <array>
#include <vector>

#include "base/scalar.h"
#include "graph/dim.h"

namespace sanderling {

// Operands have the result's type, except as noted. Floats follow IEEE 754; integers wrap.
enum class Opcode : uint8_t {
  Input,      // the operand numbered `immediate`
  Immediate,  // `immediate` is a Scalar, and may change from run to run
  // One operand
  Cast,     // from any type, as cast_scalar
  Bitcast,  // from a type of the same width
  Abs,
  Neg,
  Sign,
  Not,  // bitwise; logical for Bool
  // One float operand
  Floor,
  Ceil,
  Round,  // halves to even
  Sqrt,
  Exp,
  Log,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Erf,
  Sigmoid,
  Gelu,   // the exact one, by Erf
  IsNan,  // gives Bool
  IsInf,  // gives Bool
  // Two operands
  Add,
  Sub,
  Mul,
  Div,  // integers truncate; by zero they give zero
  Rem,  // has the dividend's sign, as C's % and fmod; integers by zero give zero
  Pow,
  Min,  // NaN wins
  Max,  // NaN wins
  And,
  Or,
  Xor,
  ShiftLeft,   // by the width or more gives zero
  ShiftRight,  // unsigned types only
  Equal,       // gives Bool
  Less,        // gives Bool
  LessEqual,   // gives Bool
  // Three operands
  Select,  // a Bool, the value if it is true, the value if not
};

const char* name_of(Opcode opcode);
int arity_of(Opcode opcode);

struct Instruction {
  Opcode opcode = Opcode::Input;
  DType type = DType::Undefined;  // of the result
  std::array<int, 3> args = {};   // earlier instructions
  Dim immediate = 0;
  bool operator==(const Instruction&) const = default;
};

/// The last instruction is the result. Floats narrower than F32 are computed in F32, and rounded
/// only by a Cast and when the result is stored.
using Program = std::vector<Instruction>;

/// The program that returns its one operand.
Program copy_program(DType type);
inline bool is_copy(const Program& program) {
  return program.size() == 1 && program[0].opcode == Opcode::Input;
}

/// Adds `other` to `program`, with instruction inputs[i] in place of its input i. An instruction
/// that is there already is not repeated. Returns the instruction that holds its result.
int append(Program& program, const Program& other, std::span<const int> inputs);

/// What an opcode means: one element, slowly. `operand` is the type of the first argument.
Scalar evaluate(Opcode opcode, DType result, DType operand, Scalar a, Scalar b = 0, Scalar c = 0);

}  // namespace sanderling
