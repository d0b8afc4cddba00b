// Mixtures of experts. Each token goes through the few small networks that its router ranks
// highest.
#include "onnx/ops/activations.h"
#include "onnx/ops/attend.h"
#include "onnx/ops/block_weights.h"
#include "onnx/ops/common.h"
#include "onnx/ops/expert_weights.h"
#include "onnx/ops/indexing.h"

namespace sanderling::onnx {
namespace {

/// Both [tokens, k].
struct Routes {
  Value choices, weights;
};

/// Phi's router. Each of its two experts is weighed against only those that came close to it.
Value mix_sparsely(Value logits, Value best, Value choices) {
  constexpr double kTolerance = 0.02;
  const Value all = unsqueeze(logits, 1);
  const Value own = unsqueeze(best, 2);
  const Value is_far = less(maximum(apply(Opcode::Abs, all), own) * kTolerance, own - all);
  const Value is_first =
      equal(iota(logits.graph(), DType::I64, logits.dim(1)), unsqueeze(slice(choices, 1, 0, 1), 2));
  const Value is_taken = is_first & equal(positions(logits.graph(), 2, 1, 3), 1);
  const Value rivals = select(is_far | is_taken, 0, apply(Opcode::Exp, all - own));
  return 1 / squeeze(reduce(op::Reduce::Sum, rivals, {2}), 2);
}

/// If `given` is not null, it has the weights, and the logits only choose.
Routes route(Context& node, Value logits, Value given) {
  const int64_t k = node.integer("k", 1);
  const bool normalizes = node.flag("normalize_routing_weights");
  require(k > 0 && decide_less_equal(k, logits.dim(1)), "k is {}, with {} experts", k,
          logits.dim(1).value());
  const std::vector<Value> top = node.graph().add_all(op::TopK{1, k, true}, {logits});
  if (node.flag("use_sparse_mixer")) {
    require(k == 2 && !given, "the sparse mixer takes 2 experts, and no router_weights");
    return {top[1], mix_sparsely(widen(logits), widen(top[0]), top[1])};
  }
  if (!given && normalizes) return {top[1], softmax(top[0], 1)};
  const Value weights =
      gather_elements(given ? broadcast(given, logits.shape()) : softmax(logits, 1), top[1], 1);
  if (!normalizes) return {top[1], weights};
  const Value total = reduce(op::Reduce::Sum, widen(weights), {1});
  return {top[1], select(equal(total, 0), 0, widen(weights) / total)};
}

/// `up` is null unless the model has a third projection.
Value activate(Context& node, Value x, Value up) {
  enum { kRelu, kGelu, kSilu, kIdentity, kSquared, kSwiglu, kGeglu };
  const int kind = node.choice("activation_type",
                               {"relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"});
  const int64_t fusion = node.integer("swiglu_fusion", 0);
  const float limit = node.real("swiglu_limit", INFINITY);
  const float alpha = node.real("activation_alpha", 1);
  const float beta = node.real("activation_beta", 0);
  const bool limits_result = node.flag("swiglu_limit_after_activation");
  if (kind >= kSwiglu && !up) {
    // Models from before the attribute interleave the two halves, and leave it at 0.
    require(fusion >= 0 && fusion <= 2, "swiglu_fusion should be 0, 1 or 2, but is {}", fusion);
    const Dim half = floor_div(x.dim(-1), 2);
    up = fusion == 2 ? slice(x, -1, half, half) : slice(x, -1, 1, half, 2);
    x = slice(x, -1, 0, half, fusion == 2 ? 1 : 2);
  }
  x = widen(x);
  if (up) up = widen(up);
  if (kind == kSwiglu) {
    const auto limited = [&](Value y) { return std::isinf(limit) ? y : minimum(y, limit); };
    const Value gate = limits_result ? x : limited(x);
    const Value opened = gate * apply(Opcode::Sigmoid, gate * alpha);
    return (limits_result ? limited(opened) : opened) *
           ((std::isinf(limit) ? up : clamp(up, -limit, limit)) + beta);
  }
  if (kind == kRelu || kind == kSquared) x = maximum(x, 0);
  if (kind == kSquared) x = x * x;
  if (kind == kGelu || kind == kGeglu) x = gelu_by_tanh(x);
  if (kind == kSilu) x = silu(x);
  return up ? x * up : x;
}

/// Adds the weights of the first, second or third projection to the operands, which hold its input.
using ReadWeights = std::function<op::BlockMatMul(int layer, std::vector<Value>& operands)>;

/// `biases` are the inputs that hold those of the three projections.
Value mix(Context& node, Value given, std::array<int, 3> biases, bool has_third,
          const ReadWeights& read_weights) {
  const Value x = node[0];
  const Value logits = node.input(1, 2);
  const Routes routes = route(node, logits, given);
  const auto project = [&](int layer, Value a) {
    std::vector<Value> operands = {a};
    const op::ExpertMatMul product{read_weights(layer, operands), node.has(biases[layer])};
    require(decide_equal(operands[1].dim(0), logits.dim(1)), "the router has {} experts, not {}",
            logits.dim(1).value(), operands[1].dim(0).value());
    operands.push_back(routes.choices);
    if (product.biased) operands.push_back(node[biases[layer]]);
    return node.graph().add(product, std::move(operands));
  };
  const Value tokens = shaped(x, {logits.dim(0), 1, x.dim(-1)}, "the input");
  const Value a = broadcast(tokens, {logits.dim(0), routes.choices.dim(1), x.dim(-1)});
  const Value hidden = activate(node, project(0, a), has_third ? project(2, a) : Value());
  const Value y = project(1, cast(hidden, x.dtype()));
  const Value weighed = widen(y) * widen(unsqueeze(routes.weights, 2));
  return reshape(cast(reduce(op::Reduce::Sum, weighed, {1}), x.dtype()), x.shape());
}

Value float_experts(Context& node) {
  return mix(node, {}, {3, 5, 7}, node.has(6), [&](int layer, std::vector<Value>& operands) {
    // Older models name the last two axes the other way round, and hold the same bytes.
    const Value weights = node.input(2 + 2 * layer, 3);
    const Dim depth = operands[0].dim(-1);
    const Dim columns = floor_div(weights.dim(1) * weights.dim(2), max(depth, 1));
    operands.push_back(shaped(weights, {weights.dim(0), columns, depth}, "the weights"));
    return op::BlockMatMul{.bits = 0, .block = 16};
  });
}

Value quantized_experts(Context& node) {
  constexpr int kRouterWeights = 14;
  return mix(node, node.optional(kRouterWeights), {4, 7, 10}, node.has(codes_input(2)),
             [&](int layer, auto& operands) { return read_expert_weights(node, layer, operands); });
}

constexpr Operator kRows[] = {
    {"MoE", {5, 8}, float_experts},
    {"QMoE", {7, 21}, quantized_experts, 1, "Integers of 2, 3, 4 or 8 bits, MXFP4 and NVFP4."},
};

}  // namespace

extern const Family kExperts{"Mixtures of experts", "com.microsoft", kRows};

}  // namespace sanderling::onnx
