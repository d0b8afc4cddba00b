#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/fail.h"
#include "support/reference_ops.h"

namespace sanderling::test::reference {
namespace {

using enum Opcode;

[[noreturn]] void undefined(Opcode opcode, const char* kind) {
  fail(ErrorCode::Internal, "{} is not defined on {}", name_of(opcode), kind);
}

// clang-format off
double real_unary(Opcode opcode, double x) {
  switch (opcode) {
    case Abs: return std::abs(x);
    case Neg: return -x;
    case Sign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case Floor: return std::floor(x);
    case Ceil: return std::ceil(x);
    case Round: return std::nearbyint(x);
    case Sqrt: return std::sqrt(x);
    case Exp: return std::exp(x);
    case Log: return std::log(x);
    case Sin: return std::sin(x);
    case Cos: return std::cos(x);
    case Tan: return std::tan(x);
    case Asin: return std::asin(x);
    case Acos: return std::acos(x);
    case Atan: return std::atan(x);
    case Sinh: return std::sinh(x);
    case Cosh: return std::cosh(x);
    case Tanh: return std::tanh(x);
    case Asinh: return std::asinh(x);
    case Acosh: return std::acosh(x);
    case Atanh: return std::atanh(x);
    case Erf: return std::erf(x);
    case Sigmoid: return 1 / (1 + std::exp(-x));
    case Gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    default: undefined(opcode, "floats");
  }
}

double real_binary(Opcode opcode, double a, double b) {
  switch (opcode) {
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Rem: return std::fmod(a, b);
    case Pow: return std::pow(a, b);
    case Min: return std::isunordered(a, b) ? NAN : std::min(a, b);
    case Max: return std::isunordered(a, b) ? NAN : std::max(a, b);
    default: undefined(opcode, "floats");
  }
}
// clang-format on

/// Wide enough for both int64 and uint64, and for what overflows them.
using Whole = __int128;

Whole widen(DType type, Scalar x) {
  return is_signed(type) ? Whole{x} : Whole{static_cast<uint64_t>(x)};
}

Whole whole_power(Whole base, Whole exponent) {
  if (base == 1 || exponent == 0) return 1;
  if (base == -1) return exponent % 2 == 0 ? 1 : -1;
  if (exponent < 0) return 0;
  const auto root = static_cast<uint64_t>(whole_power(base, exponent / 2));
  return root * root * (exponent % 2 == 0 ? 1 : static_cast<uint64_t>(base));
}

// clang-format off
Whole whole_unary(Opcode opcode, DType type, Whole x) {
  switch (opcode) {
    case Abs: return x < 0 ? -x : x;
    case Neg: return -x;
    case Sign: return x > 0 ? 1 : x < 0 ? -1 : 0;
    case Not: return type == DType::Bool ? 1 - x : ~x;
    default: undefined(opcode, "integers");
  }
}

Whole whole_binary(Opcode opcode, DType type, Whole a, Whole b) {
  const bool shifts_out = b < 0 || b >= bits_of(type);
  switch (opcode) {
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case Div: return b == 0 ? 0 : a / b;
    case Rem: return b == 0 ? 0 : a % b;
    case Pow: return whole_power(a, b);
    case Min: return a < b ? a : b;
    case Max: return a < b ? b : a;
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case ShiftLeft: return shifts_out ? 0 : a << b;
    case ShiftRight: return shifts_out ? 0 : a >> b;
    case Equal: return a == b;
    case Less: return a < b;
    case LessEqual: return a <= b;
    default: undefined(opcode, "integers");
  }
}
// clang-format on

Scalar reinterpret(Scalar value, DType from, DType to) {
  int64_t bytes = 0;
  store_scalar(from, value, &bytes);
  return load_scalar(to, &bytes);
}

Scalar wrap(DType type, Whole value) { return reinterpret(static_cast<Scalar>(value), type, type); }

}  // namespace

Scalar unary(Opcode opcode, DType type, Scalar x) {
  if (!is_float(type)) return wrap(type, whole_unary(opcode, type, widen(type, x)));
  if (opcode == IsNan) return std::isnan(to_real(x));
  if (opcode == IsInf) return std::isinf(to_real(x));
  return from_real(real_unary(opcode, to_real(x)));
}

Scalar binary(Opcode opcode, DType type, Scalar a, Scalar b) {
  if (!is_float(type)) {
    return wrap(type, whole_binary(opcode, type, widen(type, a), widen(type, b)));
  }
  if (opcode == Equal) return to_real(a) == to_real(b);
  if (opcode == Less) return to_real(a) < to_real(b);
  if (opcode == LessEqual) return to_real(a) <= to_real(b);
  return from_real(real_binary(opcode, to_real(a), to_real(b)));
}

Scalar run_program(const Program& program, std::span<const Scalar> inputs) {
  std::vector<Scalar> values(program.size());
  for (size_t i = 0; i < program.size(); ++i) {
    const auto& [opcode, type, args, immediate] = program[i];
    const DType from = program[args[0]].type;
    const Scalar a = values[args[0]];
    const Scalar b = values[args[1]];
    if (opcode == Input) {
      values[i] = inputs[immediate.value()];
    } else if (opcode == Immediate) {
      values[i] = immediate.value();
    } else if (opcode == Cast) {
      values[i] = cast_scalar(a, from, type);
    } else if (opcode == Bitcast) {
      values[i] = reinterpret(a, from, type);
    } else if (opcode == Select) {
      values[i] = a ? b : values[args[2]];
    } else {
      values[i] = arity_of(opcode) == 1 ? unary(opcode, from, a) : binary(opcode, from, a, b);
    }
  }
  return values.back();
}

void compute(const op::Map& op, const Arrays& in, Arrays& out) {
  std::vector<Scalar> inputs(in.size());
  for (size_t i = 0; i < out[0].elements.size(); ++i) {
    for (size_t operand = 0; operand < in.size(); ++operand) {
      inputs[operand] = in[operand].elements[i];
    }
    out[0].elements[i] = run_program(op.program, inputs);
  }
}

}  // namespace sanderling::test::reference
