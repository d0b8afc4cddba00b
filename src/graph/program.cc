#include "graph/program.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/fail.h"

namespace sanderling {
namespace {

using enum Opcode;

double evaluate_real(Opcode opcode, double a, double b) {
  switch (opcode) {
    case Abs: return std::abs(a);
    case Neg: return -a;
    case Sign: return std::isnan(a) ? a : (a > 0) - (a < 0);
    case Floor: return std::floor(a);
    case Ceil: return std::ceil(a);
    case Round: return std::nearbyint(a);
    case Sqrt: return std::sqrt(a);
    case Exp: return std::exp(a);
    case Log: return std::log(a);
    case Sin: return std::sin(a);
    case Cos: return std::cos(a);
    case Tan: return std::tan(a);
    case Asin: return std::asin(a);
    case Acos: return std::acos(a);
    case Atan: return std::atan(a);
    case Sinh: return std::sinh(a);
    case Cosh: return std::cosh(a);
    case Tanh: return std::tanh(a);
    case Asinh: return std::asinh(a);
    case Acosh: return std::acosh(a);
    case Atanh: return std::atanh(a);
    case Erf: return std::erf(a);
    case Sigmoid: return 1 / (1 + std::exp(-a));
    case Gelu: return a / 2 * std::erfc(-a / std::numbers::sqrt2);
    case IsNan: return std::isnan(a);
    case IsInf: return std::isinf(a);
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Rem: return std::fmod(a, b);
    case Pow: return std::pow(a, b);
    case Min: return std::isnan(a) || a < b ? a : b;
    case Max: return std::isnan(a) || a > b ? a : b;
    case Equal: return a == b;
    case Less: return a < b;
    case LessEqual: return a <= b;
    default: fail(ErrorCode::Internal, "{} does not take floats", name_of(opcode));
  }
}

uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) result *= base;
  }
  return result;
}

/// Works on unsigned bits, where overflow is defined.
uint64_t evaluate_whole(Opcode opcode, DType type, uint64_t a, uint64_t b) {
  const bool a_negative = is_signed(type) && static_cast<int64_t>(a) < 0;
  const bool b_negative = is_signed(type) && static_cast<int64_t>(b) < 0;
  const uint64_t a_size = a_negative ? -a : a;
  const uint64_t b_size = b_negative ? -b : b;
  const bool less = a_negative == b_negative ? a < b : a_negative;
  const auto with_sign = [](uint64_t size, bool negative) { return negative ? -size : size; };
  switch (opcode) {
    case Abs: return a_size;
    case Neg: return -a;
    case Sign: return with_sign(a != 0, a_negative);
    case Not: return type == DType::Bool ? a == 0 : ~a;
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return b == 0 ? 0 : with_sign(a_size / b_size, a_negative != b_negative);
    case Rem: return b == 0 ? 0 : with_sign(a_size % b_size, a_negative);
    case Pow: return b_negative && a_size != 1 ? 0 : power(a, b_size);
    case Min: return less ? a : b;
    case Max: return less ? b : a;
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case ShiftLeft: return b < 64 ? a << b : 0;
    case ShiftRight: return b < 64 ? a >> b : 0;
    case Equal: return a == b;
    case Less: return less;
    case LessEqual: return less || a == b;
    default: fail(ErrorCode::Internal, "{} does not take integers", name_of(opcode));
  }
}

}  // namespace

const char* name_of(Opcode opcode) {
  static constexpr std::array kNames = {
      "Input", "Immediate", "Cast",      "Bitcast",    "Abs",   "Neg",   "Sign",      "Not",
      "Floor", "Ceil",      "Round",     "Sqrt",       "Exp",   "Log",   "Sin",       "Cos",
      "Tan",   "Asin",      "Acos",      "Atan",       "Sinh",  "Cosh",  "Tanh",      "Asinh",
      "Acosh", "Atanh",     "Erf",       "Sigmoid",    "Gelu",  "IsNan", "IsInf",     "Add",
      "Sub",   "Mul",       "Div",       "Rem",        "Pow",   "Min",   "Max",       "And",
      "Or",    "Xor",       "ShiftLeft", "ShiftRight", "Equal", "Less",  "LessEqual", "Select"};
  static_assert(kNames.size() == static_cast<size_t>(Select) + 1);
  return kNames[static_cast<size_t>(opcode)];
}

int arity_of(Opcode opcode) { return (opcode >= Cast) + (opcode >= Add) + (opcode >= Select); }

Program copy_program(DType type) { return {{Input, type}}; }

int append(Program& program, const Program& other, std::span<const int> inputs) {
  std::vector<int> places;
  for (Instruction instruction : other) {
    if (instruction.opcode == Input) {
      places.push_back(inputs[instruction.immediate.value()]);
      continue;
    }
    for (int i = 0; i < arity_of(instruction.opcode); ++i) {
      instruction.args[i] = places[instruction.args[i]];
    }
    places.push_back(static_cast<int>(std::ranges::find(program, instruction) - program.begin()));
    if (places.back() == std::ssize(program)) program.push_back(instruction);
  }
  return places.back();
}

Scalar evaluate(Opcode opcode, DType result, DType operand, Scalar a, Scalar b, Scalar c) {
  if (opcode == Select) return a ? b : c;
  if (opcode == Cast) return cast_scalar(a, operand, result);
  if (opcode == Bitcast) {
    uint64_t bits = 0;
    store_scalar(operand, a, &bits);
    return load_scalar(result, &bits);
  }
  if (!is_float(operand)) {
    return cast_scalar(static_cast<Scalar>(evaluate_whole(opcode, operand, a, b)), result, result);
  }
  const double real = evaluate_real(opcode, to_real(a), to_real(b));
  if (result == DType::Bool) return real != 0;
  return from_real(result == DType::F64 ? real : static_cast<float>(real));
}

}  // namespace sanderling
