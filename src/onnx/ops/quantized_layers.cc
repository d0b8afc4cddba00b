// ONNX Runtime's operators on quantised tensors. Products are summed in integers. The others
// dequantise, compute and quantise, which fuses into one step.
#include "onnx/ops/activations.h"
#include "onnx/ops/common.h"
#include "onnx/ops/quantization.h"
#include "onnx/ops/recurrent.h"
#include "onnx/ops/window.h"

namespace sanderling::onnx {
namespace {

// The tensor that the three inputs from `first` on stand for.
Value real_input(Context& node, int first) {
  const Quantized x = read_quantized(node, first);
  require(x.scale.rank() == 0 && x.zero.rank() == 0,
          "the scale and the zero point of input {} should have one element", first);
  return dequantize_in_pieces(x);
}

// `y` quantised by the input `scale` and the zero point after it. Without one, it is of `type`.
Value quantized_output(Context& node, Value y, int scale, DType type) {
  const Value zero = node.has(scale + 1) ? node.scalar(scale + 1) : real(node.graph(), type, 0);
  return round_to(y / cast(node.scalar(scale), DType::F32), zero);
}

template <Value (*function)(Context&, Value)>
Value unary(Context& node) {
  return quantized_output(node, function(node, real_input(node, 0)), 3, node[0].dtype());
}

template <Opcode opcode>
Value binary(Context& node) {
  const Value y = apply(opcode, real_input(node, 0), real_input(node, 3));
  return quantized_output(node, y, 6, node[0].dtype());
}

Value sigmoid(Context&, Value x) { return apply(Opcode::Sigmoid, x); }

Value leaky_relu(Context& node, Value x) {
  return find_activation("LeakyRelu").function(x, node.real("alpha", 0.01F), 0);
}

Value average_pool(Context& node, Value x) {
  const bool last = node.flag("channels_last");
  if (!last) x = channels_last(x);
  const Value y = node.graph().add(read_pool(node, op::Pool::Mean, x), {x});
  return last ? y : channels_first(y);
}

Value global_average_pool(Context& node, Value x) {
  const int last = node.flag("channels_last");
  return reduce(op::Reduce::Mean, x, axis_range(2 - last, x.rank() - last));
}

Value soft_maximum(Context& node, Value x) {
  const int axis = normalize_axis(node.integer("axis", -1), x.rank());
  if (node.integer("opset") >= 13) return softmax(x, axis);
  return reshape(softmax(merge_axes(x, axis), axis), x.shape());
}

Value where(Context& node) {
  const Value y = select(node[0], real_input(node, 1), real_input(node, 4));
  return quantized_output(node, y, 7, node[1].dtype());
}

Value concatenate(Context& node) {
  require(node.input_count() % 3 == 2, "each tensor needs a scale and a zero point");
  std::vector<Value> parts;
  for (int first = 2; first < node.input_count(); first += 3) {
    parts.push_back(quantized_output(node, real_input(node, first), 0, node[first].dtype()));
  }
  return concat(std::move(parts), node.integer("axis"));
}

Value gemm(Context& node) {
  const auto matrix = [&](int first, const char* transposed) {
    node.input(first, 2);
    Quantized x = read_quantized(node, first);
    if (node.flag(transposed)) x.values = swap_axes(x.values, 0, 1);
    return x;
  };
  const Quantized a = matrix(0, "transA");
  const Quantized b = matrix(3, "transB");
  require(a.scale.rank() == 0 && a.zero.rank() == 0, "A should have one scale and one zero point");
  Value sums = integer_matmul(a, b);
  if (node.has(6)) sums = sums + broadcast(node[6], sums.shape());
  const Value scale = a.scale * node.real("alpha", 1) * b.scale;
  if (!node.has(7)) return cast(sums, DType::F32) * scale;
  return round_to(cast(sums, DType::F32) * (scale / node.scalar(7)), node.scalar(8));
}

Value biased_product(Context& node, const Quantized& a, const Quantized& b, DType type, int bias) {
  const Value y = dequantized_matmul(a, b);
  if (!node.has(bias)) return cast(y, type);
  return cast(y + broadcast(cast(node[bias], DType::F32), {y.dim(-1)}), type);
}

Value matmul_to_float(Context& node) {
  return biased_product(node, read_quantized(node, 0, 2, 4), read_quantized(node, 1, 3, 5),
                        node[2].dtype(), 6);
}

Value dynamic_matmul(Context& node) {
  return biased_product(node, quantize_dynamically(node[0]), read_quantized(node, 1),
                        node[0].dtype(), 4);
}

void dynamic_lstm(Context& node) {
  const auto weights = [&](int index, int scale) {
    const Value values = swap_axes(node.input(index, 3), 1, 2);
    const Value real = dequantize(
        {values, along(cast(node[scale], DType::F32), 0, 3), along(node[scale + 1], 0, 3)});
    return cast(real, node[0].dtype());
  };
  recurrent_layer(node, op::Recurrent::Lstm, weights(1, 8), weights(2, 10));
}

constexpr Operator kRows[] = {
    {"DequantizeLinear", {2, 3}, dequantize_linear},
    {"DynamicQuantizeLSTM", 12, dynamic_lstm, 3, "Computes in floats, from dequantised weights."},
    {"DynamicQuantizeMatMul", {3, 5}, dynamic_matmul},
    {"MatMulIntegerToFloat", {4, 7}, matmul_to_float},
    {"QGemm", {6, 9}, gemm},
    {"QLinearAdd", {7, 8}, binary<Opcode::Add>},
    {"QLinearAveragePool", {4, 5}, unary<average_pool>},
    {"QLinearConcat", {5, kMany}, concatenate},
    {"QLinearConv", {8, 9}, linear_conv},
    {"QLinearGlobalAveragePool", 5, unary<global_average_pool>},
    {"QLinearLeakyRelu", {4, 5}, unary<leaky_relu>},
    {"QLinearMul", {7, 8}, binary<Opcode::Mul>},
    {"QLinearSigmoid", {4, 5}, unary<sigmoid>},
    {"QLinearSoftmax", 5, unary<soft_maximum>},
    {"QLinearWhere", 9, where},
    {"QuantizeLinear", {2, 3}, quantize_linear},
};

}  // namespace

extern const Family kQuantizedLayers{"Quantised layers", "com.microsoft", kRows};

}  // namespace sanderling::onnx
