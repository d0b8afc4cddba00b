// ONNX Runtime's normalisations.
#include <algorithm>

#include "onnx/ops/activations.h"
#include "onnx/ops/common.h"
#include "onnx/ops/normalizations.h"
#include "onnx/ops/quantization.h"

namespace sanderling::onnx {
namespace {

/// The default of those that come from BERT.
constexpr float kBertEpsilon = 1e-12F;

// A vector with an element for each of x's last axis.
Value for_last_axis(Value parameter, Value x) {
  return parameter ? broadcast(parameter, {x.dim(-1)}) : parameter;
}

// If `x` is the sum that an earlier Skip norm gave, what it was before it was rounded. So a chain
// of them keeps its residual in F32, and stores it once.
Value unrounded(Value x) {
  const auto* rounding = x.as<op::Map>();
  if (!rounding || rounding->program.size() != 2 || x.node->operands.empty()) return x;
  const Value source = x.node->operands[0];
  const auto* sum = source.as<op::Map>();
  const auto is_skip = [](const Origin* origin) { return origin->op_type.starts_with("Skip"); };
  const bool is_sum = sum && sum->program.back().opcode == Opcode::Add &&
                      std::ranges::any_of(x.node->origins, is_skip);
  return is_sum ? source : x;
}

Value inverse_deviation(Value centered, const std::vector<int64_t>& axes, float epsilon) {
  return 1 / apply(Opcode::Sqrt, reduce(op::Reduce::Mean, centered * centered, axes) + epsilon);
}

void simplified_norm(Context& node) {
  node.give(0, as_standard(node, "RMSNormalization"));
  if (!node.wants(1)) return;
  const int rank = node[0].rank();
  const std::vector<int64_t> axes =
      axis_range(normalize_axis(node.integer("axis", -1), rank), rank);
  const Value inverse = inverse_deviation(widen(node[0]), axes, node.real("epsilon", 1e-5F));
  node.give(1, cast(inverse, node.dtype("stash_type", DType::F32)));
}

template <bool center>
void skip_norm(Context& node) {
  const int bias = center ? 4 : 3;
  const float epsilon = node.real("epsilon", kBertEpsilon);
  const DType type = node[0].dtype();
  const Value shift = node.has(bias) ? widen(for_last_axis(node[bias], node[0])) : Value();
  const Value sum = wide_sum(unrounded(node[0]), unrounded(node[1]), shift);
  const Value beta = center ? for_last_axis(node.optional(3), sum) : Value();
  node.give(0, scale_and_shift(norm(sum, {-1}, center, epsilon), for_last_axis(node[2], sum), beta,
                               type));
  node.give(3, cast(sum, type));
  if (!node.wants(1) && !node.wants(2)) return;
  const Value mean = reduce(op::Reduce::Mean, sum, {-1});
  node.give(1, mean);
  node.give(2, inverse_deviation(center ? sum - mean : sum, {-1}, epsilon));
}

// `parameter` reads the three tables, gamma and beta, which are inputs 2 to 6.
void embed(Context& node, Value given_places, const std::function<Value(int)>& parameter) {
  const Value words = node.input(0, 2);
  const Value places = given_places ? given_places : iota(node.graph(), DType::I32, words.dim(1));
  const DType type = parameter(2).dtype();
  const Value segments = node.has(1) ? gather(parameter(4), node[1], 0) : Value();
  const Value sum =
      wide_sum(gather(parameter(2), words, 0), gather(parameter(3), places, 0), segments);
  const Value y = norm(sum, {-1}, true, node.real("epsilon", kBertEpsilon));
  node.give(
      0, scale_and_shift(y, for_last_axis(parameter(5), y), for_last_axis(parameter(6), y), type));
  const Value used = node.has(7) ? cast(equal(node.input(7, 2), 1), DType::I32)
                                 : filled(node.graph(), DType::I32, {words.dim(0), 1}, 0);
  node.give(1, squeeze(reduce(op::Reduce::Sum, used, {1}), 1));
  node.give(2, cast(sum, type));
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
  Value skip = node.optional(3);
  if (skip && skip.rank() == 2) {
    skip = reshape(skip, {skip.dim(0), 1, 1, skip.dim(1)});
  } else if (skip && !last) {
    skip = channels_last(skip);
  }
  x = wide_sum(x, skip, for_last_axis(node.optional(4), x));
  const int64_t groups = node.integer("groups");
  require(groups > 0 && decide_multiple(x.dim(3), groups), "{} channels do not make {} groups",
          x.dim(3).value(), groups);
  const Value grouped = split_axis(x, 3, {groups, floor_div(x.dim(3), groups)});
  Value y = merge_axes(norm(grouped, {1, 2, 4}, true, node.real("epsilon", 1e-5F)), 3);
  const int64_t activation = node.integer("activation");
  require(activation == 0 || activation == 1, "activation should be 0 or 1, but is {}", activation);
  const DType type = node[0].dtype();
  y = scale_and_shift(y, for_last_axis(node[1], y), for_last_axis(node[2], y),
                      activation == 1 ? widen(y).dtype() : type);
  if (activation == 1) y = cast(silu(y), type);
  node.give(0, last ? y : channels_first(y));
  node.give(1, cast(last ? x : channels_first(x), type));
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
