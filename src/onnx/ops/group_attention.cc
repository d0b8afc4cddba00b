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
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
};

std::vector<Value> read_groups(Context& node) {
  const int64_t heads = read_heads(node, "num_heads");
  const int64_t kv_heads = read_heads(node, "kv_num_heads");
  require(node.has(1) == node.has(2), "key and value come together");
  if (node.has(1)) {
    return {split_heads(node[0], heads), split_heads(node[1], kv_heads),
            split_heads(node[2], kv_heads)};
  }
  return split(split_heads(node[0], heads + 2 * kv_heads), 2, Shape{heads, kv_heads, kv_heads});
}

void refuse_the_rare(Context& node) {
  for (const char* name : {"k_quant_type", "v_quant_type"}) {
    const std::string type = node.string(name, "NONE");
    if (type != "NONE") fail(ErrorCode::Unsupported, "{} = {} is not supported", name, type);
  }
  support_only(node, "kv_cache_bit_width", 0);
  support_without(node, kKeyScale, "k_scale");
  support_without(node, kValueScale, "v_scale");
  support_without(node, kQueryLengths, "query_seqlens");
}

Value normalize_heads(Context& node, Value x, int weights, std::string_view own_epsilon) {
  const float epsilon = node.real(own_epsilon, node.real("qk_norm_epsilon", 1e-6F));
  if (!node.has(weights)) return x;
  const Value normal = norm(widen(x), {3}, false, epsilon);
  const Value scale = broadcast(cast(node.input(weights, 1), normal.dtype()), {x.dim(3)});
  return cast(normal * scale, x.dtype());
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

// A new cache, of `length` positions, with each row's first `kept` [batch, 1] from `past`, then
// those of `x`, then zeros.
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
  /// If `kept` is set, where each row's keys end.
  Value ends;

  /// [batch, count] or [count]
  Value of_tokens(Value beside) const {
    return kept ? kept + count_to(kept, count) : count_to(beside, count) + (total - count);
  }
};

Places read_places(Context& node, Value q, bool causal, bool slides) {
  const Dim count = q.dim(1);
  const Dim total = node.dim(kTotal);
  require(decide_less_equal(count, total), "total_sequence_length is {}, with {} new tokens",
          total.value(), count.value());
  require_countable(total);
  require(decide_equal(node[kLastPlaces].size(), q.dim(0)),
          "seqlens_k should have an element for each row of the batch");
  // The rows of a first prompt all start at 0, and if it is causal, it is no matter where they end.
  const Dim before = total - count;
  const Dim given = node.has(kPastKey) ? node.input(kPastKey, 4).dim(2) : 0;
  const Dim least = causal && !slides ? min(before, 1) * (total - 1) : total - 1;
  if ((slides || decide_less_equal(before, given)) &&
      node.decide_within(kLastPlaces, least, total)) {
    return {count, total};
  }
  const Value last = checked_indices(reshape(node[kLastPlaces], {q.dim(0), 1}), total);
  const Value kept = maximum(last + (1 - count), 0);
  return {count, total, kept, causal ? kept + count : last + 1};
}

Value rotary_rows(Context& node, int table, const Places& places) {
  const Value angles = node.input(table, 2);
  if (!places.kept && !node.has(kPositions) && decide_less_equal(places.total, angles.dim(0))) {
    return slice(angles, 0, places.total - places.count, places.count);
  }
  return gather(angles, rotary_places(node, places.of_tokens(angles), places.total), 0);
}

/// A past that is longer than it needs to be keeps its size. As in ONNX Runtime, what is not filled
/// stays as it was if the update is `in_place`, and is otherwise zero.
Cached update_cache(Value past, Value x, const Places& places, bool in_place) {
  const auto& [count, total, kept, ends] = places;
  const bool fixed = past && decide_less_equal(total, past.dim(2));
  if (!decide_equal(x.dim(1), count)) {
    require(decide_equal(x.dim(1), 0) && fixed,
            "key and value should have the query's length, or none and a past that holds all");
    return {past, swap_heads(slice(past, 2, 0, total))};  // it is another layer's cache
  }
  if (!kept && !fixed) {
    const bool is_whole = past && decide_equal(past.dim(2) + count, total);
    return extend(past, is_whole ? past.dim(2) : total - count, x, false);
  }
  if (!kept && in_place) return extend(past, total - count, x, true);

  Value present;
  if (!kept) {
    const Shape rest = {x.dim(0), x.dim(2), past.dim(2) - total, x.dim(3)};
    present = concat(
        {slice(past, 2, 0, total - count), swap_heads(x), filled(x.graph(), x.dtype(), rest, 0)},
        2);
  } else if (fixed && in_place) {
    present = write_at(past, 2, unsqueeze(places.of_tokens(x), 1), swap_heads(x));
  } else {
    present = write_rows(past, x, kept, fixed ? past.dim(2) : total);
  }
  return {present, swap_heads(slice(present, 2, 0, total))};
}

/// A cache of only the latest positions. When it is full, it drops all that the window has passed.
Cached slide_cache(Value past, Value x, const Places& places, int64_t window) {
  if (places.kept) {
    fail(ErrorCode::Unsupported, "sliding_window_cache needs rows that have one length");
  }
  require(past && decide_less_equal(window, past.dim(2)) && decide_equal(x.dim(1), places.count),
          "sliding_window_cache needs a key for each query, and a past that holds the window");
  const Dim capacity = past.dim(2);
  const Dim dropped = capacity - window + 1;
  const auto held_of = [&](Dim all) {
    return all - dropped * floor_div(max(all - capacity, 0) + dropped - 1, dropped);
  };
  const Value all =
      concat({slice(past, 2, 0, held_of(places.total - places.count)), swap_heads(x)}, 2);
  const Dim held = held_of(places.total);
  return {
      concat({slice(all, 2, all.dim(2) - held, held), slice(past, 2, held, capacity - held)}, 2),
      swap_heads(all)};
}

}  // namespace

void group_query_attention(Context& node) {
  refuse_the_rare(node);
  require(node.has(kPastKey) == node.has(kPastValue), "past_key and past_value come together");
  require(node.has(kQueryNorm) == node.has(kKeyNorm), "the two norms' weights come together");
  const bool causal = node.flag("causal", true);
  const bool slides = node.flag("sliding_window_cache");
  const std::optional<int64_t> window = read_window(node, "local_window_size");
  require(causal || !window, "local_window_size needs causal attention");
  require(!slides || window > 0, "sliding_window_cache needs a positive local_window_size");
  const int64_t stage = node.integer("qk_output", 0);

  std::vector<Value> qkv = read_groups(node);
  qkv[0] = normalize_heads(node, qkv[0], kQueryNorm, "q_norm_epsilon");
  qkv[1] = normalize_heads(node, qkv[1], kKeyNorm, "k_norm_epsilon");
  const Places places = read_places(node, qkv[0], causal, slides);
  const bool interleaved = node.flag("rotary_interleaved");
  for (const int index : {kCos, kSin, kPositions}) node.optional(index);  // only for do_rotary
  for (int i = 0; i < 2 && node.flag("do_rotary"); ++i) {
    if (!decide_equal(qkv[i].dim(1), places.count)) continue;
    qkv[i] = rotate(qkv[i], rotary_rows(node, kCos, places), rotary_rows(node, kSin, places),
                    interleaved);
  }

  const auto cached = [&](int past, Value x) {
    const Value given = node.has(past) ? node.input(past, 4) : Value();
    return slides ? slide_cache(given, x, places, window.value_or(0))
                  : update_cache(given, x, places, given && node.is_target(given));
  };
  const Cached keys = cached(kPastKey, qkv[1]);
  const Cached values = cached(kPastValue, qkv[2]);
  const Dim length = keys.used.dim(1);
  Attention attention{qkv[0], keys.used, values.used, node.real("scale", 0),
                      node.real("softcap", 0)};
  Reach reach;
  if (causal) reach.after = 0;
  if (window) reach.before = *window - 1;
  if (places.kept) {
    attention.limit(reach, places.kept);
    // Past its rows' ends, a cache that has grown holds zeros, and any other may hold anything.
    const bool has_grown = !node.has(kPastKey) || decide_less(node[kPastKey].dim(2), length);
    if (!causal || !has_grown) attention.end_rows(places.ends);
    if (causal) attention.causal_offset = length - places.count;  // of the longest row
  } else {
    attention.limit(reach, length - places.count);
  }
  if (node.has(kScoreBias)) {
    attention.add(slice(node.input(kScoreBias, 4), 3, places.total - length, length));
  }
  if (node.integer("smooth_softmax", 0) == 1) attention.sinks = real(node.graph(), DType::F32, 0);
  if (node.has(kSinks)) attention.sinks = node.input(kSinks, 1);

  node.give_all({merge_axes(attend(attention), 2), keys.present, values.present});
  if (!node.wants(3)) return;
  require(stage == 1 || stage == 2, "qk_output should be 1 or 2 for a fourth output");
  if (slides) fail(ErrorCode::Unsupported, "qk_output is not supported with sliding_window_cache");
  const Scores scores = scores_of(attention);
  // A key that a query is not to know of has a score of zero.
  Value ends = causal ? places.of_tokens(qkv[0]) + 1 : places.ends;
  if (!ends) ends = integer(node.graph(), DType::I32, length);
  ends = unsqueeze(unsqueeze(broadcast(ends, {qkv[0].dim(0), places.count}), 1), 3);
  const Value keys_left = ends - count_to(ends, length);
  const Value is_known = less(0, keys_left) & less_equal(keys_left, window.value_or(INT32_MAX));
  const Value raw = select(is_known, scores.biased, 0);
  node.give(3, cast(stage == 1 ? raw : scores.weights, keys.present.dtype()));
}

}  // namespace sanderling::onnx
