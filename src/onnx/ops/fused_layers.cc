// What ONNX Runtime's optimisers make of products and activations. Each is taken apart again here,
// and the passes fuse it as they would the original.
#include "onnx/ops/fused_layers.h"

#include "onnx/ops/activations.h"
#include "onnx/ops/common.h"
#include "onnx/ops/window.h"

namespace sanderling::onnx {
namespace {

Value plus_bias(Context& node, Value x, int index) {
  return node.has(index) ? x + broadcast(node.input(index, 1), {x.dim(-1)}) : x;
}

Value fused_conv(Context& node) { return finish_fused_conv(node, as_standard(node, "Conv")); }

Value fused_gemm(Context& node) {
  const Value y = as_standard(node, "Gemm");
  if (!node.has("activation")) return y;
  const std::string name = node.string("activation");
  const auto activate = [&](std::string_view function, Value x) {
    const Activation& activation = find_activation(function);
    return activation.function(x, node.real("activation_alpha", activation.alpha.value_or(0)),
                               node.real("activation_beta", activation.beta.value_or(0)));
  };
  if (name == "Selu") return activate("Elu", y) * node.real("activation_gamma");
  return activate(name, y);
}

Value fused_matmul(Context& node) {
  const auto factor = [&](int index, const char* batch_transposed, const char* transposed) {
    Value x = node[index];
    if (node.flag(batch_transposed)) x = move_axis(x, 0, -2);
    return node.flag(transposed) && x.rank() > 1 ? swap_axes(x, -1, -2) : x;
  };
  return matmul(factor(0, "transBatchA", "transA"), factor(1, "transBatchB", "transB")) *
         node.real("alpha", 1);
}

Value split_gelu(Context& node) {
  const Value x = plus_bias(node, node[0], 1);
  require(decide_multiple(x.dim(-1), 2), "the last axis does not split in two");
  const Dim half = floor_div(x.dim(-1), 2);
  return slice(x, -1, 0, half) * apply(Opcode::Gelu, slice(x, -1, half, half));
}

Value quick_gelu(Context& node) {
  return node[0] * apply(Opcode::Sigmoid, node[0] * node.real("alpha", 1.702F));
}

Value gemm_fast_gelu(Context& node) {
  return gelu_by_tanh(plus_bias(node, matmul(node[0], node[1]), 2));
}

constexpr Operator kRows[] = {
    {"BiasAdd", 3, [](Context& node) { return plus_bias(node, node[0], 1) + node[2]; }},
    {"BiasGelu", 2, [](Context& node) { return apply(Opcode::Gelu, plus_bias(node, node[0], 1)); }},
    {"BiasSplitGelu", 2, split_gelu},
    {"FastGelu", {1, 2}, [](Context& node) { return gelu_by_tanh(plus_bias(node, node[0], 1)); }},
    {"FusedConv", {2, 4}, fused_conv},
    {"FusedGemm", {2, 3}, fused_gemm},
    {"FusedMatMul", 2, fused_matmul},
    {"Gelu", 1, [](Context& node) { return apply(Opcode::Gelu, node[0]); }},
    {"GemmFastGelu", {2, 3}, gemm_fast_gelu},
    {"NhwcConv", {2, 3}, channels_last_conv},
    {"QuickGelu", 1, quick_gelu},
    {"TransposeMatMul", 2, fused_matmul},
};

}  // namespace

Value finish_fused_conv(Context& node, Value y) {
  if (node.has(3)) y = y + broadcast(node[3], y.shape());
  if (!node.has("activation")) return y;
  const std::string name = node.string("activation");
  const std::vector<float> given = node.reals("activation_params");
  if (name == "Clip") {
    require(given.size() == 2, "Clip needs 2 activation_params");
    return clamp(y, given[0], given[1]);
  }
  const Activation& activation = find_activation(name);
  return activation.function(y, given.empty() ? activation.alpha.value_or(0) : given[0],
                             given.size() < 2 ? activation.beta.value_or(0) : given[1]);
}

Value channels_last_conv(Context& node) {
  const Value weights = channels_first(node[1]);
  const op::Conv conv = read_conv(node, node[0], weights);
  return plus_bias(node, node.graph().add(conv, {node[0], conv_weights(weights)}), 2);
}

extern const Family kFusedLayers{"Fused layers", "com.microsoft", kRows};

}  // namespace sanderling::onnx
