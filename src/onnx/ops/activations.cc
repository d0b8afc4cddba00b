#include "onnx/ops/activations.h"

#include <algorithm>
#include <numbers>

#include "onnx/file/utf8.h"
#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

using enum Opcode;

Value leaky_relu(Value x, const Term& slope) { return select(less(x, 0), x * slope, x); }
Value hard_sigmoid(Value x, float alpha, float beta) { return clamp(x * alpha + beta, 0, 1); }
Value softsign(Value x) { return x / (apply(Abs, x) + 1); }
Value threshold(Value x, float alpha) { return select(less(alpha, x), x, 0); }

// exp(x) - 1 for negative x, in a form that keeps its precision near zero.
Value exp_minus_one(Value x) {
  const Value half = apply(Tanh, x * 0.5);
  return half * 2 / (1 - half);
}

Value elu(Value x, float alpha) { return select(less(x, 0), exp_minus_one(x) * alpha, x); }

Value celu(Context& node) {
  const Value x = node[0];
  const float alpha = node.real("alpha", 1);
  const Value rest = alpha < 0 ? apply(Exp, x / alpha) - 1 : exp_minus_one(x / alpha);
  return select(less(x, 0), rest * alpha, x);
}

Value selu(Context& node) {
  return elu(node[0], node.real("alpha", 1.67326319F)) * node.real("gamma", 1.05070102F);
}

Value gelu(Context& node, Value x) {
  const bool by_tanh = node.choice("approximate", {"none", "tanh"}) == 1;
  return by_tanh ? gelu_by_tanh(x) : apply(Gelu, x);
}

Value parametric_relu(Context& node) {
  // Before opset 7, a vector had a slope for each channel.
  const bool by_channel = node.opset() < 7 && node[1].rank() == 1 && node[0].rank() > 2;
  return leaky_relu(node[0], by_channel ? along(node[1], 1, node[0].rank()) : node[1]);
}

Value shrink(Context& node) {
  const Value x = to_float(node[0]);
  const float bias = node.real("bias", 0);
  const float limit = node.real("lambd", 0.5);
  const Value result = select(less(x, -limit), x + bias, select(less(limit, x), x - bias, 0));
  return cast(result, node[0].dtype());
}

Value swish(Context& node, Value x) {
  const float alpha = node.real("alpha", 1);
  return alpha == 1 ? silu(x) : x * apply(Sigmoid, x * alpha);
}

template <Value (*activation)(Context&, Value)>
Value gated(Context& node) {
  require(std::ranges::equal(node[0].shape(), node[1].shape(), decide_equal),
          "the gate and the values differ in shape");
  return cast(activation(node, widen(node[0])) * widen(node[1]), node[0].dtype());
}

constexpr Activation kNamed[] = {
    {"Affine", [](Value x, float alpha, float beta) { return x * alpha + beta; }, 1, 0},
    {"Elu", [](Value x, float alpha, float) { return elu(x, alpha); }, 1},
    {"HardSigmoid", hard_sigmoid, 0.2F, 0.5F},
    {"LeakyRelu", [](Value x, float alpha, float) { return leaky_relu(x, alpha); }, 0.01F},
    {"ParametricSoftplus", [](Value x, float a, float b) { return softplus(x * b) * a; }, 1, 1},
    {"Relu", [](Value x, float, float) { return maximum(x, 0); }},
    {"ScaledTanh", [](Value x, float a, float b) { return apply(Tanh, x * b) * a; }, 1, 1},
    {"Sigmoid", [](Value x, float, float) { return apply(Sigmoid, x); }},
    {"Softplus", [](Value x, float, float) { return softplus(x); }},
    {"Softsign", [](Value x, float, float) { return softsign(x); }},
    {"Tanh", [](Value x, float, float) { return apply(Tanh, x); }},
    {"ThresholdedRelu", [](Value x, float alpha, float) { return threshold(x, alpha); }, 1},
};

constexpr Operator kRows[] = {
    {"Celu", 1, celu},
    {"Elu", 1, named_activation},
    {"GeGLU", 2, gated<gelu>},
    {"Gelu", 1, [](Context& node) { return gelu(node, node[0]); }},
    {"HardSigmoid", 1, named_activation},
    {"HardSwish", 1, [](Context& node) { return node[0] * hard_sigmoid(node[0], 1.0F / 6, 0.5); }},
    {"LeakyRelu", 1, named_activation},
    {"Mish", 1, [](Context& node) { return node[0] * apply(Tanh, softplus(node[0])); }},
    {"PRelu", 2, parametric_relu},
    {"Relu", 1, named_activation},
    {"Selu", 1, selu},
    {"Shrink", 1, shrink},
    {"Sigmoid", 1, named_activation},
    {"Softplus", 1, named_activation},
    {"Softsign", 1, named_activation},
    {"SwiGLU", 2, gated<swish>},
    {"Swish", 1, [](Context& node) { return swish(node, node[0]); }},
    {"Tanh", 1, named_activation},
    {"ThresholdedRelu", 1, named_activation},
};

}  // namespace

const Activation& find_activation(std::string_view name) {
  const auto same_letter = [](char a, char b) { return (a | 0x20) == (b | 0x20); };
  for (const Activation& activation : kNamed) {
    if (std::ranges::equal(activation.name, name, same_letter)) return activation;
  }
  fail(ErrorCode::InvalidModel, "there is no activation '{}'", as_text(name));
}

Value named_activation(Context& node) {
  const Activation& activation = find_activation(node.op_type());
  return activation.function(node[0], node.real("alpha", activation.alpha.value_or(0)),
                             node.real("beta", activation.beta.value_or(0)));
}

Value softplus(Value x) {
  // Where 1 + small would round to 1, the series of the logarithm takes over.
  const Value small = apply(Exp, -apply(Abs, x));
  const Value series = small * (1 - small * (0.5 - small / 3));
  const double limit = x.dtype() == DType::F64 ? 1e-4 : 1e-2;
  return maximum(x, 0) + select(less(small, limit), series, apply(Log, small + 1));
}

Value silu(Value x) { return x * apply(Sigmoid, x); }

Value gelu_by_tanh(Value x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel.
  constexpr double kFactor = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Value wide = widen(x);
  return cast(wide * apply(Sigmoid, wide * (wide * wide * (0.044715 * kFactor) + kFactor)),
              x.dtype());
}

Value log_one_plus(Value x) {
  // The series of 2 atanh(x / (2 + x)).
  const Value ratio = 2 / (x + 2);
  const Value square = x * ratio * (x * ratio) * 0.25;
  Value series = real(x.graph(), x.dtype(), 0);
  for (int n = x.dtype() == DType::F64 ? 19 : 7; n > 0; n -= 2) series = series * square + 1.0 / n;
  return select(less(apply(Abs, x), 0.25), x * (ratio * series), apply(Log, x + 1));
}

extern const Family kActivations{"Activations", "", kRows};

}  // namespace sanderling::onnx
