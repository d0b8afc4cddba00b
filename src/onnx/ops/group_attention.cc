// GroupQueryAttention. Each row of its batch has a length of its own. Mostly they are all the same,
// and then the cache grows by a plain Concat and no mask is needed.
#include "onnx/ops/group_attention.h"

#include "onnx/ops/attend.h"
#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/movement.h"

namespace sanderling::onnx {
namespace {

Value count_to(Value beside, Dim length) { return iota(beside.graph(), DType::I32, length); }

enum GroupInput {
  kPastKey = 3,
  kPastValue,
  kLastPlaces,
  kTotal,
  kCos,
  kSin,
  kPositions,
  kScoreBias,
  kSinks,
};

std::vector<Value> read_groups(Context& node) {
  const int64_t heads = read_heads(node, "num_heads");
  const int64_t kv_heads = read_heads(node, "kv_num_heads");
  if (node.has(1)) {
    return {split_heads(node[0], heads), split_heads(node[1], kv_heads),
            split_heads(node[2], kv_heads)};
  }
  return split(split_heads(node[0], heads + 2 * kv_heads), 2, Shape{heads, kv_heads, kv_heads});
}

// Where the tokens are in their sequences, for rotating them.
Value rotary_places(Context& node, Value places, Dim total) {
  if (!node.has(kPositions)) return places;
  const Dim count = places.dim(-1);
  const Value given = slice(cast(node.input(kPositions, 2), DType::I32), 1, 0, count);
  // A first prompt counts on from the first position that is given.
  const Value counted = slice(merge_axes(given, 0), 0, 0, 1) + count_to(given, count);
  return select(integer(node.graph(), DType::Bool, total - count), given, counted);
}

// A cache of `length` positions with each row's first `kept` [batch, 1] from `past`, then those
// of `x`, then zeros.
Value write_rows(Value past, Value x, Value kept, Dim length) {
  Graph& graph = x.graph();
  const Dim count = x.dim(1);
  const Shape lines = {x.dim(0), x.dim(2), 1};
  std::vector<Value> parts = {swap_heads(x),
                              filled(graph, x.dtype(), join({lines, {x.dim(3)}}), 0)};
  if (past) parts.push_back(past);
  const Value all = concat(std::move(parts), 2);
  require_countable(product(lengths_of(all, 0, 3)));

  const Value place = count_to(x, length);
  const Value in_past = select(less(place, all.dim(2) - count - 1), place + (count + 1), count);
  const Value source = select(less(place, kept), in_past, minimum(place - kept, count));
  const Value line = reshape(count_to(x, product(lines)), lines);
  return gather(merge_axes(all, 0, 3), line * all.dim(2) + unsqueeze(source, 1), 0);
}

/// Where a run's tokens go.
struct Places {
  Dim count, total;
  /// For each row, [batch, 1], how many come before them. Null if that is `total - count` for all.
  Value kept;

  /// [batch, count] or [count]
  Value of_tokens(Value beside) const {
    return kept ? kept + count_to(kept, count) : count_to(beside, count) + (total - count);
  }
};

Places read_places(Context& node, Value q) {
  const Dim count = q.dim(1);
  const Dim total = node.dim(kTotal);
  require(decide_less_equal(count, total), "total_sequence_length is {}, with {} new tokens",
          total.value(), count.value());
  require_countable(total);
  require(decide_equal(node[kLastPlaces].size(), q.dim(0)),
          "seqlens_k should have an element for each row of the batch");
  // The rows of a first prompt all start at 0, wherever they end.
  const Dim before = total - count;
  const Dim given = node.has(kPastKey) ? node.input(kPastKey, 4).dim(2) : 0;
  if (decide_less_equal(before, given) &&
      node.decide_within(kLastPlaces, min(before, 1) * (total - 1), total)) {
    return {count, total};
  }
  const Value last = checked_indices(reshape(node[kLastPlaces], {q.dim(0), 1}), total);
  return {count, total, maximum(last + (1 - count), 0)};
}

Value rotary_rows(Context& node, int table, const Places& places) {
  const Value angles = node.input(table, 2);
  if (!places.kept && !node.has(kPositions) && decide_less_equal(places.total, angles.dim(0))) {
    return slice(angles, 0, places.total - places.count, places.count);
  }
  return gather(angles, rotary_places(node, places.of_tokens(angles), places.total), 0);
}

/// A past that is longer than it needs to be keeps its size.
Value present_of(Value past, Value x, const Places& places) {
  const auto& [count, total, kept] = places;
  if (kept) return write_rows(past, x, kept, past ? max(total, past.dim(2)) : total);
  if (!past) return swap_heads(x);
  if (decide_equal(past.dim(2) + count, total)) return concat({past, swap_heads(x)}, 2);
  const Shape rest = {x.dim(0), x.dim(2), max(past.dim(2) - total, 0), x.dim(3)};
  return concat(
      {slice(past, 2, 0, total - count), swap_heads(x), filled(x.graph(), x.dtype(), rest, 0)}, 2);
}

}  // namespace

void group_query_attention(Context& node) {
  if (node.string("k_quant_type", "NONE") != "NONE" ||
      node.string("v_quant_type", "NONE") != "NONE") {
    fail(ErrorCode::Unsupported, "a quantised cache is not supported");
  }
  require(node.has(kPastKey) == node.has(kPastValue), "past_key and past_value come together");
  std::vector<Value> qkv = read_groups(node);
  const Places places = read_places(node, qkv[0]);
  const Dim total = places.total;
  for (int i = 0; i < 2 && node.flag("do_rotary"); ++i) {
    qkv[i] = rotate(qkv[i], rotary_rows(node, kCos, places), rotary_rows(node, kSin, places),
                    node.flag("rotary_interleaved"));
  }

  const Value keys = present_of(node.optional(kPastKey), qkv[1], places);
  const Value values = present_of(node.optional(kPastValue), qkv[2], places);
  Attention attention{qkv[0], swap_heads(slice(keys, 2, 0, total)),
                      swap_heads(slice(values, 2, 0, total)), node.real("scale", 0),
                      node.real("softcap", 0)};
  attention.causal_offset = total - places.count;  // of the longest row
  const auto age_of_keys = [&] {
    const Value own = broadcast(places.of_tokens(keys), {keys.dim(0), places.count});
    return unsqueeze(unsqueeze(own, 1), 3) - count_to(own, total);
  };
  const int64_t window = std::min<int64_t>(node.integer("local_window_size", -1), INT32_MAX);
  if (places.kept) {
    const Value age = age_of_keys();
    attention.allow(window < 0 ? less_equal(0, age) : less_equal(0, age) & less(age, window));
  } else if (window >= 0) {
    attention.most_keys = window;
  }
  if (node.has(kScoreBias)) attention.add(slice(node.input(kScoreBias, 4), 3, 0, total));
  if (node.integer("smooth_softmax", 0) == 1) attention.sinks = real(node.graph(), DType::F32, 0);
  if (node.has(kSinks)) attention.sinks = node.input(kSinks, 1);

  node.give_all({merge_axes(attend(attention), 2), keys, values});
  if (!node.wants(3)) return;
  const int64_t stage = node.integer("qk_output", 0);
  require(stage == 1 || stage == 2, "qk_output should be 1 or 2 for a fourth output");
  const Scores scores = scores_of(attention);
  const Value raw = select(less_equal(0, age_of_keys()), scores.biased, 0);
  node.give(3, cast(stage == 1 ? raw : scores.weights, keys.dtype()));
}

}  // namespace sanderling::onnx
