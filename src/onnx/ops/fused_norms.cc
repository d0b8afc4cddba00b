// ONNX Runtime's normalisations.
#include "onnx/ops/activations.h"
#include "onnx/ops/common.h"
#include "onnx/ops/quantization.h"

namespace sanderling::onnx {
namespace {

/// The default of those that come from BERT.
constexpr float kBertEpsilon = 1e-12F;

// A vector with an element for each of x's last axis.
Value for_last_axis(Value parameter, Value x) {
  return broadcast(cast(parameter, x.dtype()), {x.dim(-1)});
}

Value inverse_deviation(Value centered, const std::vector<int64_t>& axes, float epsilon) {
  return 1 / apply(Opcode::Sqrt, reduce(op::Reduce::Mean, centered * centered, axes) + epsilon);
}

void simplified_norm(Context& node) {
  node.give(0, find_operator("", "RMSNormalization")->lowering.return_output(node));
  if (!node.wants(1)) return;
  const int rank = node[0].rank();
  const std::vector<int64_t> axes =
      axis_range(normalize_axis(node.integer("axis", -1), rank), rank);
  node.give(1, inverse_deviation(widen(node[0]), axes, node.real("epsilon", 1e-5F)));
}

template <bool center>
void skip_norm(Context& node) {
  const int bias = center ? 4 : 3;
  const float epsilon = node.real("epsilon", kBertEpsilon);
  Value sum = node[0];
  if (node.has(bias)) sum = sum + for_last_axis(node[bias], sum);
  sum = sum + broadcast(node[1], sum.shape());
  const Value y = norm(sum, {-1}, center, epsilon) * for_last_axis(node[2], sum);
  node.give(0, center && node.has(3) ? y + for_last_axis(node[3], y) : y);
  node.give(3, sum);
  if (!node.wants(1) && !node.wants(2)) return;
  const Value mean = reduce(op::Reduce::Mean, widen(sum), {-1});
  node.give(1, mean);
  node.give(2, inverse_deviation(center ? widen(sum) - mean : widen(sum), {-1}, epsilon));
}

// `parameter` reads the three tables, gamma and beta, which are inputs 2 to 6.
void embed(Context& node, Value given_places, const std::function<Value(int)>& parameter) {
  const Value words = node.input(0, 2);
  const Value places = given_places ? given_places : iota(node.graph(), DType::I32, words.dim(1));
  Value sum = gather(parameter(2), words, 0);
  sum = sum + broadcast(gather(parameter(3), places, 0), sum.shape());
  if (node.has(1)) sum = sum + broadcast(gather(parameter(4), node[1], 0), sum.shape());
  const Value y = norm(sum, {-1}, true, node.real("epsilon", kBertEpsilon));
  node.give(0, y * for_last_axis(parameter(5), y) + for_last_axis(parameter(6), y));
  const Value used = node.has(7) ? cast(equal(node.input(7, 2), 1), DType::I32)
                                 : filled(node.graph(), DType::I32, {words.dim(0), 1}, 0);
  node.give(1, squeeze(reduce(op::Reduce::Sum, used, {1}), 1));
  node.give(2, sum);
}

void embed_floats(Context& node) {
  embed(node, node.optional(8), [&](int index) { return node[index]; });
}

void embed_quantized(Context& node) {
  embed(node, {},
        [&](int index) { return dequantize(read_quantized(node, index, index + 6, index + 11)); });
}

void group_norm(Context& node) {
  const bool last = node.flag("channels_last", true);
  Value x = last ? node.input(0, 4) : channels_last(node.input(0, 4));
  if (node.has(3)) {
    Value skip = node[3];
    if (skip.rank() == 2) skip = reshape(skip, {skip.dim(0), 1, 1, skip.dim(1)});
    x = x + broadcast(last || node[3].rank() == 2 ? skip : channels_last(skip), x.shape());
  }
  if (node.has(4)) x = x + for_last_axis(node[4], x);
  const int64_t groups = node.integer("groups");
  require(groups > 0 && decide_multiple(x.dim(3), groups), "{} channels do not make {} groups",
          x.dim(3).value(), groups);
  const Value grouped = split_axis(x, 3, {groups, floor_div(x.dim(3), groups)});
  Value y = merge_axes(norm(grouped, {1, 2, 4}, true, node.real("epsilon", 1e-5F)), 3);
  y = y * for_last_axis(node[1], y) + for_last_axis(node[2], y);
  const int64_t activation = node.integer("activation");
  require(activation == 0 || activation == 1, "activation should be 0 or 1, but is {}", activation);
  if (activation == 1) y = silu(y);
  node.give(0, last ? y : channels_first(y));
  node.give(1, last ? x : channels_first(x));
}

constexpr Operator kRows[] = {
    {"EmbedLayerNormalization", {7, 9}, embed_floats, 3},
    {"GroupNorm", 3, group_norm},
    {"QEmbedLayerNormalization", 18, embed_quantized, 2},
    {"SkipGroupNorm", {4, 5}, group_norm, 2},
    {"SkipLayerNormalization", {3, 5}, skip_norm<true>, 4},
    {"SkipSimplifiedLayerNormalization", {3, 4}, skip_norm<false>, 4},
};

constexpr Operator kDefaultDomainRows[] = {
    {"SimplifiedLayerNormalization", 2, simplified_norm, 2},
};

}  // namespace

extern const Family kFusedNorms{"Normalisations", "com.microsoft", kRows};
extern const Family kSimplifiedNorm{"Outside the standard", "", kDefaultDomainRows};

}  // namespace sanderling::onnx
