#include "providers/cpu/plain_loops.h"

#include <cmath>

#include "graph/program.h"
#include "providers/cpu/element_loops.h"

namespace sanderling::cpu {
namespace {

using enum Opcode;

/// A type in which arithmetic on T wraps. C++ would promote a narrow one to int, where it may not.
template <class T>
using Wrapping = std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>;

template <class T>
T negated(T a) {
  return static_cast<T>(Wrapping<T>() - static_cast<Wrapping<T>>(a));
}

template <class T>
bool is_negative(T a) {
  if constexpr (std::is_signed_v<T>) return a < 0;
  return false;
}

/// By a mask, as a branch would be mispredicted.
template <class T>
T chosen(uint8_t condition, T yes, T no) {
  return no ^ ((yes ^ no) & negated<T>(condition != 0));
}

/// The opcodes for which a signed integer is as good as the unsigned one with its bits.
template <Opcode kOpcode, class T>
T on_bits(T first, T second) {
  [[maybe_unused]] const Wrapping<T> a = first, b = second;
  if constexpr (kOpcode == Bitcast) return a;
  if constexpr (kOpcode == Neg) return negated(a);
  if constexpr (kOpcode == Not) return ~a;
  if constexpr (kOpcode == Add) return a + b;
  if constexpr (kOpcode == Sub) return a - b;
  if constexpr (kOpcode == Mul) return a * b;
  if constexpr (kOpcode == And) return a & b;
  if constexpr (kOpcode == Or) return a | b;
  if constexpr (kOpcode == Xor) return a ^ b;
  if constexpr (kOpcode == ShiftLeft) return b < 8 * sizeof(T) ? a << b : 0;
  if constexpr (kOpcode == ShiftRight) return b < 8 * sizeof(T) ? a >> b : 0;
}

template <class T>
T power(T base, T exponent) {
  const T size = is_negative(base) ? negated(base) : base;
  if (is_negative(exponent)) return size != 1 ? 0 : exponent % 2 == 0 ? 1 : base;
  Wrapping<T> result = 1;
  for (auto square = static_cast<Wrapping<T>>(base); exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0) result *= square;
    square *= square;
  }
  return static_cast<T>(result);
}

template <Opcode kOpcode, class T>
T on_integers(T a, [[maybe_unused]] T b) {
  // A processor traps when it divides the lowest integer by this.
  [[maybe_unused]] const bool by_minus_one = is_negative(b) && b == T(-1);
  if constexpr (kOpcode == Abs) return is_negative(a) ? negated(a) : a;
  if constexpr (kOpcode == Sign) return is_negative(a) ? T(-1) : T(a != 0);
  if constexpr (kOpcode == Min) return a < b ? a : b;
  if constexpr (kOpcode == Max) return a < b ? b : a;
  if constexpr (kOpcode == Div) return b == 0 ? 0 : by_minus_one ? negated(a) : T(a / b);
  if constexpr (kOpcode == Rem) return b == 0 || by_minus_one ? 0 : T(a % b);
}

template <Opcode kOpcode>
double on_reals(double a, [[maybe_unused]] double b) {
  if constexpr (kOpcode == Abs) return std::abs(a);
  if constexpr (kOpcode == Neg) return -a;
  if constexpr (kOpcode == Sign) return a != 0 && !std::isnan(a) ? std::copysign(1, a) : a + 0.0;
  if constexpr (kOpcode == Floor) return std::floor(a);
  if constexpr (kOpcode == Ceil) return std::ceil(a);
  if constexpr (kOpcode == Round) return std::rint(a);
  if constexpr (kOpcode == Sqrt) return std::sqrt(a);
  if constexpr (kOpcode == Exp) return std::exp(a);
  if constexpr (kOpcode == Log) return std::log(a);
  if constexpr (kOpcode == Sigmoid) return 1 / (1 + std::exp(-a));
  if constexpr (kOpcode == Add) return a + b;
  if constexpr (kOpcode == Sub) return a - b;
  if constexpr (kOpcode == Mul) return a * b;
  if constexpr (kOpcode == Div) return a / b;
  if constexpr (kOpcode == Pow) return std::pow(a, b);
  if constexpr (kOpcode == Min || kOpcode == Max) {
    const bool is_ahead = kOpcode == Min ? a < b : a > b;
    return to_real(chosen(is_ahead || std::isnan(a), from_real(a), from_real(b)));
  }
}

template <Opcode kOpcode, class T>
uint8_t test(T a, [[maybe_unused]] T b) {
  if constexpr (kOpcode == Not) return a == 0;
  if constexpr (kOpcode == IsNan) return std::isnan(a);
  if constexpr (kOpcode == IsInf) return std::abs(a) == INFINITY;
  if constexpr (kOpcode == Equal) return a == b;
  if constexpr (kOpcode == Less) return a < b;
  if constexpr (kOpcode == LessEqual) return a <= b;
}

template <class T>
void select(Stream a, Stream b, const Stream& third, std::byte* result, int64_t count) {
  const Stream c = third;
  for (int64_t i = 0; i < count; i += kChunk) {
    fill_chunk<chosen<T>>(reinterpret_cast<T*>(result) + i, a.at<uint8_t>(i), b.at<T>(i),
                          c.at<T>(i));
  }
}

float float_power(float a, float b) { return std::pow(a, b); }

template <class T>
Loop find_for_bits(Opcode opcode) {
  switch (opcode) {
    case Bitcast: return by_chunks<T, on_bits<Bitcast, T>>;
    case Neg: return by_chunks<T, on_bits<Neg, T>>;
    case Not: return by_chunks<T, on_bits<Not, T>>;
    case Add: return by_chunks<T, on_bits<Add, T>>;
    case Sub: return by_chunks<T, on_bits<Sub, T>>;
    case Mul: return by_chunks<T, on_bits<Mul, T>>;
    case And: return by_chunks<T, on_bits<And, T>>;
    case Or: return by_chunks<T, on_bits<Or, T>>;
    case Xor: return by_chunks<T, on_bits<Xor, T>>;
    case ShiftLeft: return one_by_one<T, on_bits<ShiftLeft, T>>;
    case ShiftRight: return one_by_one<T, on_bits<ShiftRight, T>>;
    case Equal: return by_chunks<T, test<Equal, T>>;
    case Select: return select<T>;
    default: return nullptr;
  }
}

template <class T>
Loop find_for_integers(Opcode opcode) {
  switch (opcode) {
    case Abs: return by_chunks<T, on_integers<Abs, T>>;
    case Sign: return by_chunks<T, on_integers<Sign, T>>;
    case Min: return by_chunks<T, on_integers<Min, T>>;
    case Max: return by_chunks<T, on_integers<Max, T>>;
    case Div: return one_by_one<T, on_integers<Div, T>>;
    case Rem: return one_by_one<T, on_integers<Rem, T>>;
    case Pow: return one_by_one<T, power<T>>;
    case Less: return by_chunks<T, test<Less, T>>;
    case LessEqual: return by_chunks<T, test<LessEqual, T>>;
    default: return find_for_bits<std::make_unsigned_t<T>>(opcode);
  }
}

/// The other functions take so long that a loop would gain little.
Loop find_for_reals(Opcode opcode) {
  switch (opcode) {
    case Abs: return by_chunks<double, on_reals<Abs>>;
    case Neg: return by_chunks<double, on_reals<Neg>>;
    case Sign: return one_by_one<double, on_reals<Sign>>;
    case Floor: return one_by_one<double, on_reals<Floor>>;
    case Ceil: return one_by_one<double, on_reals<Ceil>>;
    case Round: return one_by_one<double, on_reals<Round>>;
    case Sqrt: return one_by_one<double, on_reals<Sqrt>>;
    case Exp: return one_by_one<double, on_reals<Exp>>;
    case Log: return one_by_one<double, on_reals<Log>>;
    case Sigmoid: return one_by_one<double, on_reals<Sigmoid>>;
    case Add: return by_chunks<double, on_reals<Add>>;
    case Sub: return by_chunks<double, on_reals<Sub>>;
    case Mul: return by_chunks<double, on_reals<Mul>>;
    case Div: return by_chunks<double, on_reals<Div>>;
    case Pow: return one_by_one<double, on_reals<Pow>>;
    case Min: return by_chunks<double, on_reals<Min>>;
    case Max: return by_chunks<double, on_reals<Max>>;
    case IsNan: return by_chunks<double, test<IsNan, double>>;
    case IsInf: return by_chunks<double, test<IsInf, double>>;
    case Equal: return by_chunks<double, test<Equal, double>>;
    case Less: return by_chunks<double, test<Less, double>>;
    case LessEqual: return by_chunks<double, test<LessEqual, double>>;
    default: return nullptr;
  }
}

}  // namespace

Loop find_plain_loop(Opcode opcode, DType operand) {
  if (opcode == Bitcast || opcode == Select) {  // they move bits, so a NaN keeps its payload
    return by_size(operand, [&]<class T>(T) { return find_for_bits<T>(opcode); });
  }
  if (opcode == Pow && operand == DType::F32) return one_by_one<float, float_power>;
  if (is_float(operand)) return operand == DType::F64 ? find_for_reals(opcode) : nullptr;
  if (operand == DType::Bool && opcode == Not) return by_chunks<uint8_t, test<Not, uint8_t>>;
  return by_size_and_sign(operand, [&]<class T>(T) { return find_for_integers<T>(opcode); });
}

}  // namespace sanderling::cpu
