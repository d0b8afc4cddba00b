// Mixtures of experts. Each token goes through the few small networks that its router ranks
// highest.
#include "graph/quantized.h"
#include "onnx/ops/activations.h"
#include "onnx/ops/attend.h"
#include "onnx/ops/block_weights.h"
#include "onnx/ops/common.h"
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

// ---- Quantised

enum QuantizedInput { kZeros = 11, kRouterWeights = 14 };
constexpr int codes_input(int layer) { return 2 + 3 * layer; }

/// Whether the codes lie as CUDA's tensor cores read them. The attribute mostly leaves that to the
/// provider, and then only their shape [experts, k, n] tells.
bool is_prepacked(Context& node) {
  const int64_t said = node.integer("weights_prepacked", -1);
  if (said != -1) return said != 0;
  const auto is_turned = [&](int layer) {
    return !decide_equal(node.input(codes_input(layer), 3).dim(1),
                         node[codes_input(layer) + 1].dim(1));
  };
  if (!is_turned(0) && !is_turned(1)) return false;
  // Old models for the CPU have that shape too, but no blocks and no third projection.
  if (node.has("block_size") || node.has(codes_input(2))) return true;
  fail(ErrorCode::Unsupported,
       "weights of the shape [experts, k, n] may or may not be packed for CUDA: set "
       "weights_prepacked to 1 if they are, and else to 0");
}

/// From CUTLASS's order for sm_80 to [experts, n, k]. There, a few neighbouring columns take turns
/// with 64 codes each, and a word holds the codes that one thread of a tensor core takes.
Value undo_prepacking(Value bytes, int bits, Dim columns, Dim depth) {
  constexpr int64_t kRun = 64;
  const int64_t together = 16 / bits;  // columns, and pairs in a word
  require(decide_multiple(columns, together) && decide_multiple(depth, kRun),
          "prepacked weights should have a multiple of {} rows", kRun);
  const Shape stored = {bytes.dim(0) * floor_div(columns, together),
                        floor_div(depth, kRun),
                        together,
                        bits / 2,
                        4,
                        2,
                        together};
  const Value codes =
      permute(shaped(unpack_weights(bytes, bits), stored, "the weights"), {0, 2, 1, 3, 6, 4, 5});
  return packed_fields(reshape(codes, {bytes.dim(0), columns, depth}), bits);
}

op::BlockMatMul read_blocks(Context& node, int layer, std::vector<Value>& operands) {
  const int64_t wide = node.integer(text("fc{}_expert_weight_bits", layer + 1),
                                    node.integer("expert_weight_bits", 4));
  if (wide != 2 && wide != 4 && wide != 8) {
    fail(ErrorCode::Unsupported, "weights of {} bits are not supported", wide);
  }
  const int bits = static_cast<int>(wide);
  const int64_t depth = pin(operands[0].dim(-1));
  Value scales = cast(node[codes_input(layer) + 1], operands[0].dtype());
  const bool by_column = scales.rank() == 2;
  if (by_column) scales = unsqueeze(scales, 2);
  require(scales.rank() == 3 && decide_less(0, scales.dim(2)),
          "the scales should have 2 or 3 axes");
  const int64_t blocks = pin(scales.dim(2));
  const int64_t block =
      blocks == 1 ? (depth + 15) / 16 * 16 : node.integer("block_size", depth / blocks);
  const Shape outputs = lengths_of(scales, 0, 2);

  Value codes = node.input(codes_input(layer), 3);
  if (is_prepacked(node)) codes = undo_prepacking(codes, bits, outputs[1], depth);
  codes = shaped(codes, join({outputs, {depth * bits / 8}}), "the weights");
  require(block > 0 && block < depth + 16 && (depth + block - 1) / block == blocks,
          "{} blocks of {} do not make {} weights", blocks, block, depth);
  codes = pad(codes, op::Pad::Fill, Shape(3), {0, 0, (blocks * block - depth) * bits / 8});
  operands.push_back(shaped(codes, join({outputs, {blocks, block * bits / 8}}), "the weights"));
  operands.push_back(scales);
  if (const Value zeros = node.optional(kZeros + layer)) {
    const Shape shape = by_column ? outputs : scales.shape();
    operands.push_back(reshape(unpack_zero_points(zeros, bits, shape), scales.shape()));
  }
  return {bits, block, node.has(kZeros + layer), node.integer("accuracy_level", 0) == 4};
}

Value quantized_experts(Context& node) {
  if (const std::string type = node.string("quant_type", "int"); type != "int") {
    fail(ErrorCode::Unsupported, "quant_type = {} is not supported", type);
  }
  return mix(node, node.optional(kRouterWeights), {4, 7, 10}, node.has(codes_input(2)),
             [&](int layer, auto& operands) { return read_blocks(node, layer, operands); });
}

constexpr Operator kRows[] = {
    {"MoE", {5, 8}, float_experts},
    {"QMoE", {7, 21}, quantized_experts, 1, "Integers of 2, 4 or 8 bits."},
};

}  // namespace

extern const Family kExperts{"Mixtures of experts", "com.microsoft", kRows};

}  // namespace sanderling::onnx
