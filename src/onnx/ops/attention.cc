#include <algorithm>

#include "onnx/assembler.h"
#include "onnx/ops/attend.h"
#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"

namespace sanderling::onnx {
namespace {

enum Input { kQ, kK, kV, kMask, kPastKey, kPastValue, kLengths };

Value read_by_heads(Context& node, int index, std::string_view attribute) {
  if (node[kQ].rank() == 3) return split_heads(node[index], read_heads(node, attribute));
  node.integer(attribute, 0);  // four axes say how many heads there are
  return swap_heads(node.input(index, 4));
}

// Keys that a short mask does not reach are hidden. Of `all_keys`, the last may have been cut off.
void add_mask(Context& node, Attention& attention, Dim all_keys) {
  Value mask = node[kMask];
  const Dim keys = attention.k.dim(1);
  const bool repeats = mask.rank() == 0 || (node.opset() < 24 && mask.dim(-1) == 1);
  const bool is_cut = !repeats && keys != all_keys && decide_less_equal(mask.dim(-1), all_keys) &&
                      decide_less_equal(keys, mask.dim(-1));
  if (is_cut) mask = slice(mask, -1, 0, keys);
  if (mask.dtype() == DType::Bool) {
    mask = select(mask, real(node.graph(), attention.q.dtype(), 0), -kInfinity);
  }
  mask = cast(mask, attention.q.dtype());
  if (!repeats && !decide_equal(mask.dim(-1), keys) && decide_less(mask.dim(-1), keys)) {
    const Shape rest = join({lengths_of(mask, 0, mask.rank() - 1), {keys - mask.dim(-1)}});
    mask = concat({mask, filled(node.graph(), mask.dtype(), rest, -kInfinity)}, -1);
  }
  attention.add(mask);
}

// Whether a few steps lead to it from leaves of its own size. Asking for its elements then neither
// ends the stage nor pins the length of something else, such as a mask.
bool is_at_hand(Value value, int steps = 6) {
  if (is_leaf(value.node->op)) return true;
  return steps > 0 && (value.as<op::Map>() || is_view(value.node->op)) &&
         std::ranges::all_of(value.node->operands, [&](Value operand) {
           return (operand.size() == value.size() || operand.size() == 1) &&
                  is_at_hand(operand, steps - 1);
         });
}

// The keys are a cache that is filled up to nonpad_kv_seqlen, and the queries are its last tokens.
void limit_to_lengths(Context& node, Attention& attention, const Reach& reach) {
  constexpr int kMostRows = 64;
  const Value lengths = node.input(kLengths, 1);
  const Dim queries = attention.q.dim(1);
  const Dim capacity = attention.k.dim(1);
  // If the host knows the longest row, the rest of the cache costs nothing.
  if (!node.wants(3) && !node.fixes_lengths() && is_at_hand(lengths) &&
      decide_less(queries, capacity) && decide_less_equal(lengths.dim(0), kMostRows)) {
    Dim shortest = capacity;
    Dim longest = 0;
    for (const Dim length : node.dims(kLengths)) {
      shortest = min(shortest, length);
      longest = max(longest, length);
    }
    require(decide_less_equal(0, shortest) && decide_less_equal(longest, capacity),
            "nonpad_kv_seqlen should be from 0 to {}", capacity.value());
    attention.k = slice(attention.k, 1, 0, longest);
    attention.v = slice(attention.v, 1, 0, longest);
    if (decide_less_equal(longest, shortest)) return attention.limit(reach, longest - queries);
  }
  // As an index, a length that is out of range fails the run.
  attention.ends = checked_indices(select(less(lengths, 0), capacity + 1, lengths), capacity + 1);
  attention.limit_at_ends(reach);
}

void standard_attention(Context& node) {
  require(node.has(kPastKey) == node.has(kPastValue), "past_key and past_value come together");
  require(!node.has(kPastKey) || !node.has(kLengths), "nonpad_kv_seqlen cannot have a past");
  require(node.real("scale", 1) != 0, "the scale should not be zero");
  // It bears only on rounding: every softmax has the precision of float32, or more.
  require(is_float(node.dtype("softmax_precision", DType::F32)),
          "softmax_precision should be a type of floats");
  const int64_t mode = node.integer("qk_matmul_output_mode", 0);
  const auto with_past = [&](int index, int past, int output) {
    Value all = swap_heads(read_by_heads(node, index, "kv_num_heads"));
    if (node.has(past)) all = concat({node[past], all}, 2);
    node.give(output, all);
    return swap_heads(all);
  };
  Attention attention{read_by_heads(node, kQ, "q_num_heads"), with_past(kK, kPastKey, 1),
                      with_past(kV, kPastValue, 2), node.real("scale", 0), node.real("softcap", 0)};
  const Value keys = attention.k;
  Reach reach{read_window(node, "left_window_size"), read_window(node, "right_window_size")};
  if (node.flag("is_causal")) reach.after = 0;
  if (node.has(kLengths)) {
    limit_to_lengths(node, attention, reach);
  } else {
    attention.limit(reach, node.has(kPastKey) ? node[kPastKey].dim(2) : 0);
  }
  if (node.has(kMask)) add_mask(node, attention, keys.dim(1));

  const Value y = attend(attention);
  node.give(0, node[kQ].rank() == 3 ? merge_axes(y, 2) : swap_heads(y));
  if (!node.wants(3)) return;
  require(mode >= 0 && mode <= 3, "qk_matmul_output_mode should be from 0 to 3, but is {}", mode);
  if (mode < 2)
    attention = {attention.q, keys, keys, attention.scale, attention.softcap};  // padding too
  const auto [product, capped, biased, weights] = scores_of(attention);
  node.give(3, cast(std::array{product, capped, biased, weights}[mode], y.dtype()));
}

Value rotary_embedding(Context& node) {
  const Value x = read_by_heads(node, 0, "num_heads");
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const Dim pairs = floor_div(given == 0 ? x.dim(3) : given, 2);
  const auto table = [&](int index) {
    require(decide_equal(node[index].dim(-1), pairs), "the caches should have rows of {} elements",
            pairs.value());
    return node.has(3) ? gather(node.input(index, 2), node[3], 0) : node[index];
  };
  const Value y = rotate(x, table(1), table(2), node.flag("interleaved"));
  return node[0].rank() == 3 ? merge_axes(y, 2) : swap_heads(y);
}

Value tensor_scatter(Context& node) {
  Graph& graph = node.graph();
  const Value cache = node[0];
  const Value update = node.input(1, cache.rank());
  const int axis = normalize_axis(node.integer("axis", -2), cache.rank());
  require(axis > 0, "the sequence axis cannot be the batch axis");
  const Dim length = cache.dim(axis);
  for (int i = 0; i < cache.rank(); ++i) {
    require(i == axis ? decide_less_equal(update.dim(i), length)
                      : decide_equal(update.dim(i), cache.dim(i)),
            "the update does not fit the cache along axis {}", i);
  }

  Value places = iota(graph, DType::I64, update.dim(axis));
  if (node.has(2)) {
    const Value starts = broadcast(cast(node[2], DType::I64), {cache.dim(0)});
    places = places + along(starts, 0, axis + 1);
  }
  if (node.choice("mode", {"linear", "circular"}) == 1) places = apply(Opcode::Rem, places, length);
  return write_at(cache, axis, places, update);
}

Attention read_flexible(Context& node) {
  return {swap_heads(node.input(kQ, 4)), swap_heads(node.input(kK, 4)),
          swap_heads(node.input(kV, 4)), node.real("scale", 0)};
}

// Subgraphs may change the scores before the softmax, and the weights after it.
void flexible_attention(Expansion& node) {
  node.dtype("softmax_precision", DType::F32);  // without subgraphs, it bears only on rounding
  if (!node.has("score_mod") && !node.has("prob_mod")) {
    node.outputs = node.compute(node.inputs, 1, [](Context& step) {
      step.give(0, swap_heads(attend(read_flexible(step))));
    });
    return;
  }
  const auto modified = [&](std::string_view graph, std::vector<int> values) {
    if (node.has(graph)) values = node.inline_graph(graph, values);
    require(values.size() == 1, "{} should give one tensor", graph);
    return values[0];
  };
  const int scores = modified("score_mod", node.compute(node.inputs, 1, [](Context& step) {
    const Value product = scores_of(read_flexible(step)).product;
    step.give(0, cast(product, step.dtype("softmax_precision", product.dtype())));
  }));
  const int weights = modified("prob_mod", node.compute({scores}, 1, [](Context& step) {
    step.give(0, softmax(step[0], -1));
  }));
  node.outputs = node.compute({weights, node.inputs[kV]}, 1, [](Context& step) {
    step.give(0, swap_heads(weigh(step.input(0, 4), swap_heads(step[1]))));
  });
}

constexpr Operator kRows[] = {
    {"Attention", {3, 7}, standard_attention, 4},
    {"RotaryEmbedding", {3, 4}, rotary_embedding},
    {"TensorScatter", {2, 3}, tensor_scatter},
};

constexpr Operator kPreviewRows[] = {{"FlexAttention", 3, flexible_attention}};

}  // namespace

extern const Family kAttention{"Attention", "", kRows};
extern const Family kPreviewAttention{"Attention", "ai.onnx.preview", kPreviewRows};

}  // namespace sanderling::onnx
