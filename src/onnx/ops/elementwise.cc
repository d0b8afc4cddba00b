#include <cmath>

#include "base/string_tensors.h"
#include "onnx/ops/activations.h"
#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

using enum Opcode;

// Before opset 7, an attribute said at which axis of the first input the second starts.
Value second(Context& node) {
  if (node.opset() >= 7 || !node.has("axis")) return node[1];
  return along(node[1], normalize_axis(node.integer("axis"), node[0].rank()), node[0].rank());
}

template <Opcode opcode>
Value unary(Context& node) {
  return apply(opcode, node[0]);
}

template <Opcode opcode>
Value binary(Context& node) {
  return apply(opcode, node[0], second(node));
}

template <Opcode opcode>
Value variadic(Context& node) {
  Value result = node[0];
  for (int i = 1; i < node.input_count(); ++i) result = apply(opcode, result, node[i]);
  return result;
}

// A conversion could change a large integer, and with it the sign of a negative number's power.
Value whole_power(Value base, Value exponent) {
  const auto raised_to = [&](Value part) { return apply(Pow, base, cast(part, base.dtype())); };
  constexpr int kSmall = 4096;
  const std::optional<double> known = uniform_value(exponent);
  if (bits_of(exponent.dtype()) <= 16 || (known && std::abs(*known) < kSmall)) {
    return raised_to(exponent);
  }
  const Value low = apply(Rem, exponent, kSmall);
  Value high = exponent - low;  // even, however it is rounded
  if (is_integer(base.dtype())) high = clamp(high, is_signed(high.dtype()) ? -kSmall : 0, kSmall);
  return raised_to(high) * raised_to(low);
}

Value power(Context& node) {
  const Value base = node[0];
  const Value exponent = second(node);
  if (base.dtype() == exponent.dtype()) return apply(Pow, base, exponent);
  if (!is_float(exponent.dtype())) return cast(whole_power(widen(base), exponent), base.dtype());
  const Value wide = to_float(base);
  return cast(apply(Pow, wide, cast(exponent, wide.dtype())), base.dtype());
}

Value modulo(Context& node) {
  const Value divisor = node[1];
  const Value rest = apply(Rem, node[0], divisor);
  if (node.flag("fmod") || !is_signed(rest.dtype())) return rest;
  const Value signs_differ = apply(Xor, less(rest, 0), less(divisor, 0));
  // A float's zero has the divisor's sign too.
  const Value zero =
      is_float(rest.dtype()) ? select(less(divisor, 0), -0.0, apply(Abs, rest)) : rest;
  return select(equal(rest, 0), zero, select(signs_differ, rest + divisor, rest));
}

Value equality(Context& node) {
  if (node[0].dtype() != DType::String) return binary<Equal>(node);
  require(node[1].dtype() == DType::String, "strings can only be compared with strings");
  const Shape shape = broadcast_shapes(node[0].shape(), node[1].shape());
  return host("Equal", {broadcast(node[0], shape), broadcast(node[1], shape)}, {DType::Bool, shape},
              [](std::span<const Tensor> in) {
                const StringViews a(in[0]);
                const StringViews b(in[1]);
                Tensor same(DType::Bool, in[0].shape());
                for (size_t i = 0; i < a.size(); ++i) same.elements<bool>()[i] = a[i] == b[i];
                return same;
              });
}

Value shift(Context& node) {
  const bool right = node.choice("direction", {"LEFT", "RIGHT"}) == 1;
  const Opcode opcode = right ? ShiftRight : ShiftLeft;
  const Value x = node[0];
  if (!is_signed(x.dtype())) return apply(opcode, x, node[1]);
  require(is_integer(x.dtype()) && x.dtype() == node[1].dtype(), "it shifts integers of one type");
  // As unsigned, a negative count is too large. Zeros fill in a complement where ones should.
  const DType wide = bits_of(x.dtype()) > 32 ? DType::U64 : DType::U32;
  const Value fill = right ? -cast(less(x, 0), x.dtype()) : real(node.graph(), x.dtype(), 0);
  const Value moved = apply(opcode, cast(apply(Xor, x, fill), wide), cast(node[1], wide));
  return apply(Xor, cast(moved, x.dtype()), fill);
}

Value exp_less_one(Context& node) {
  const Value x = widen(node[0]);
  Value series = real(node.graph(), x.dtype(), 1);
  for (int n = x.dtype() == DType::F64 ? 15 : 8; n > 1; --n) series = series * x * (1.0 / n) + 1;
  return cast(select(less(apply(Abs, x), 0.5), x * series, apply(Exp, x) - 1), node[0].dtype());
}

Value is_infinite(Context& node) {
  Value found = apply(IsInf, node[0]);
  if (!node.flag("detect_negative", true)) found = found & less(0, node[0]);
  if (!node.flag("detect_positive", true)) found = found & less(node[0], 0);
  return found;
}

Value error_function(Context& node) {
  if (is_float(node[0].dtype())) return apply(Erf, node[0]);
  return cast(apply(Erf, cast(node[0], DType::F32)), node[0].dtype());
}

Value clip(Context& node) {
  Value x = node[0];
  if (node.opset() < 11 && x.dtype() == DType::F32) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    return clamp(x, node.real("min", -kLargest), node.real("max", kLargest));
  }
  if (node.has("min")) x = maximum(x, node.real("min"));
  if (node.has("max")) x = minimum(x, node.real("max"));
  if (node.has(1)) x = maximum(x, node.scalar(1));
  if (node.has(2)) x = minimum(x, node.scalar(2));
  return x;
}

constexpr Operator kRows[] = {
    {"Abs", 1, unary<Abs>},
    {"Acos", 1, unary<Acos>},
    {"Acosh", 1, unary<Acosh>},
    {"Add", 2, binary<Add>},
    {"And", 2, binary<And>},
    {"Asin", 1, unary<Asin>},
    {"Asinh", 1, unary<Asinh>},
    {"Atan", 1, unary<Atan>},
    {"Atanh", 1, unary<Atanh>},
    {"BitShift", 2, shift},
    {"BitwiseAnd", 2, binary<And>},
    {"BitwiseNot", 1, unary<Not>},
    {"BitwiseOr", 2, binary<Or>},
    {"BitwiseXor", 2, binary<Xor>},
    {"Ceil", 1, unary<Ceil>},
    {"Clip", {1, 3}, clip},
    {"Cos", 1, unary<Cos>},
    {"Cosh", 1, unary<Cosh>},
    {"Div", 2, binary<Div>, 1, "An integer divided by zero is zero."},
    {"Equal", 2, equality},
    {"Erf", 1, error_function},
    {"Exp", 1, unary<Exp>},
    {"Expm1", 1, exp_less_one},
    {"Floor", 1, unary<Floor>},
    {"Greater", 2, [](Context& node) { return less(second(node), node[0]); }},
    {"GreaterOrEqual", 2, [](Context& node) { return less_equal(node[1], node[0]); }},
    {"IsInf", 1, is_infinite},
    {"IsNaN", 1, unary<IsNan>},
    {"Less", 2, binary<Less>},
    {"LessOrEqual", 2, binary<LessEqual>},
    {"Log", 1, unary<Log>},
    {"Log1p", 1, [](Context& node) { return cast(log_one_plus(widen(node[0])), node[0].dtype()); }},
    {"Max", {1, kMany}, variadic<Max>},
    {"Mean", {1, kMany}, [](Context& node) { return variadic<Add>(node) / node.input_count(); }},
    {"Min", {1, kMany}, variadic<Min>},
    {"Mod", 2, modulo},
    {"Mul", 2, binary<Mul>},
    {"Neg", 1, unary<Neg>},
    {"Not", 1, unary<Not>},
    {"Or", 2, binary<Or>},
    {"Pow", 2, power},
    {"Reciprocal", 1, [](Context& node) { return 1 / node[0]; }},
    {"Round", 1, unary<Round>},
    {"Sign", 1, unary<Sign>},
    {"Sin", 1, unary<Sin>},
    {"Sinh", 1, unary<Sinh>},
    {"Sqrt", 1, unary<Sqrt>},
    {"Sub", 2, binary<Sub>},
    {"Sum", {1, kMany}, variadic<Add>},
    {"Tan", 1, unary<Tan>},
    {"Where", 3, [](Context& node) { return select(node[0], node[1], node[2]); }},
    {"Xor", 2, binary<Xor>},
};

}  // namespace

extern const Family kElementwise{"Elementwise", "", kRows};

}  // namespace sanderling::onnx
