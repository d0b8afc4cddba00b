// GroupQueryAttention, and SparseAttention, which is the same with a mask of blocks.
#include "onnx/ops/group_attention.h"

#include "onnx/ops/common.h"
#include "onnx/ops/group_cache.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/movement.h"

namespace sanderling::onnx {
namespace {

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
enum SparseInput { kRowStarts = 5, kBlockColumns, kSparseTotal, kLengths, kSparseCos };

/// Where an operator says how long its rows are.
struct LengthInputs {
  int total, each;
  /// What `each` has more than the place of a row's last token.
  int excess = 0;
};

Places read_places(Context& node, Value q, const LengthInputs& at, bool causal, bool slides) {
  const Dim count = q.dim(1);
  const Dim total = node.dim(at.total);
  require(decide_less_equal(count, total), "total_sequence_length is {}, with {} new tokens",
          total.value(), count.value());
  require_countable(total);
  require(decide_equal(node[at.each].size(), q.dim(0)),
          "input {} should have an element for each row of the batch", at.each);
  // The rows of a first prompt all start at 0, and if it is causal, it is no matter where they end.
  const Dim before = total - count;
  const Dim given = node.has(kPastKey) ? node.input(kPastKey, 4).dim(2) : 0;
  const Dim least = causal && !slides ? min(before, 1) * (total - 1) : total - 1;
  if ((slides || decide_less_equal(before, given)) &&
      node.decide_within(at.each, least + at.excess, total + at.excess)) {
    return {count, total};
  }
  const Value last = checked_indices(reshape(node[at.each], {q.dim(0), 1}) - at.excess, total);
  return {count, total, maximum(last + (1 - count), 0), last + 1};
}

/// For rows that say how many of their tokens are not padding. The padding is written too.
Places read_padded_places(Context& node, Value q, bool slides) {
  const Dim count = q.dim(1);
  const Dim total = node.dim(kTotal);
  const Dim room = max(total, node.input(kPastKey, 4).dim(2));
  require_countable(room);
  const auto each = [&](int index) { return reshape(node[index], {q.dim(0), 1}); };
  const Value filled = checked_indices(each(kLastPlaces), total) + 1;
  const Value kept = filled - checked_indices(each(kQueryLengths), count + 1);
  if (slides) return {count, total, maximum(kept, 0), filled};
  const Dim most = min(room, total + count);
  const Dim starts = max(most - count + 1, 0);
  return {count, most, checked_indices(select(less(kept, 0), starts, kept), starts), filled};
}

// Where the tokens are in their sequences, for rotating them.
Value rotary_places(Context& node, const Places& places, Value positions) {
  const Value own = places.of_tokens(node.graph());
  if (!positions) return node.has(kQueryLengths) ? minimum(own, places.filled - 1) : own;
  const Value given = slice(cast(positions, DType::I32), 1, 0, places.count);
  if (node.has(kQueryLengths)) return given;
  // A first prompt counts on from the first position that is given.
  const Value counted =
      slice(merge_axes(given, 0), 0, 0, 1) + iota(node.graph(), DType::I32, places.count);
  return select(integer(node.graph(), DType::Bool, places.total - places.count), given, counted);
}

/// Turns the query and the key by the tables at `cos` and after it.
void rotate_both(Context& node, std::span<Value> qkv, const Places& places, int cos,
                 Value positions) {
  const bool interleaved = node.flag("rotary_interleaved");
  const auto rows_of = [&](int table) {
    const Value angles = node.input(table, 2);
    if (!places.kept && !positions && decide_less_equal(places.total, angles.dim(0))) {
      return slice(angles, 0, places.total - places.count, places.count);
    }
    return gather(angles, rotary_places(node, places, positions), 0);
  };
  for (const int table : {cos, cos + 1}) node.optional(table);  // only for do_rotary
  for (Value& x : qkv.first(node.flag("do_rotary") ? 2 : 0)) {
    if (!decide_equal(x.dim(1), places.count)) continue;
    x = rotate(x, rows_of(cos), rows_of(cos + 1), interleaved);
  }
}

CacheFormat read_format(Context& node, std::string_view kind, int scale, int past, Value x) {
  const int64_t bits = node.integer("kv_cache_bit_width", 0);
  const bool is_quantized = node.choice(kind, {"NONE", "PER_TENSOR", "PER_CHANNEL"}) != 0;
  require(bits == 0 || bits == 4 || bits == 8, "kv_cache_bit_width should be 4 or 8, not {}", bits);
  require(is_quantized == node.has(scale), "{} and its scale come together", kind);
  const DType otherwise = bits == 4 ? DType::U8 : DType::I8;
  return {node.optional(scale), node.has(past) ? node[past].dtype() : otherwise, bits, x};
}

/// The fourth output. A key that a query is not to know of has a score of zero.
Value scores_output(Context& node, const Attention& attention, const Places& places) {
  const int64_t stage = node.integer("qk_output", 0);
  require(stage == 1 || stage == 2, "qk_output should be 1 or 2 for a fourth output");
  const Scores scores = scores_of(attention);
  if (stage == 2) return scores.weights;
  const Dim length = attention.k.dim(1);
  Value ends = attention.causal_offset ? places.of_tokens(node.graph()) + 1 : places.filled;
  if (!ends) ends = integer(node.graph(), DType::I32, length);
  ends = unsqueeze(unsqueeze(broadcast(ends, {attention.q.dim(0), places.count}), 1), 3);
  const Value keys_left = ends - iota(node.graph(), DType::I32, length);
  return select(less(0, keys_left) & less_equal(keys_left, attention.most_keys.value_or(INT32_MAX)),
                scores.biased, 0);
}

/// Bool [layouts, blocks, blocks], from the rows' starts and columns.
Tensor expand_blocks(std::span<const Tensor> operands) {
  const auto starts = operands[0].elements<const int32_t>();
  const auto columns = operands[1].elements<const int32_t>();
  const int64_t blocks = operands[2].elements<const int64_t>()[0];
  const int64_t layouts = operands[0].shape()[0];
  const int64_t room = operands[1].shape()[1];
  Tensor mask(DType::Bool, {layouts, blocks, blocks});
  std::ranges::fill(mask.bytes(), std::byte{0});
  for (int64_t row = 0; row < layouts * blocks; ++row) {
    const int32_t* range = &starts[row / blocks * operands[0].shape()[1] + row % blocks];
    require(0 <= range[0] && range[1] <= room, "block_row_indices reach past block_col_indices");
    for (int64_t i = range[0]; i < range[1]; ++i) {
      const int64_t column = columns[row / blocks * room + i];
      if (column >= 0 && column < blocks) mask.bytes()[row * blocks + column] = std::byte{1};
    }
  }
  return mask;
}

}  // namespace

std::vector<Value> read_groups(Context& node, const std::function<Value(int)>& input) {
  const int64_t heads = read_heads(node, "num_heads");
  const int64_t kv_heads = read_heads(node, "kv_num_heads");
  require(node.has(1) == node.has(2), "key and value come together");
  if (node.has(1)) {
    return {split_heads(input(0), heads), split_heads(input(1), kv_heads),
            split_heads(input(2), kv_heads)};
  }
  return split(split_heads(input(0), heads + 2 * kv_heads), 2, Shape{heads, kv_heads, kv_heads});
}

void normalize_heads(Context& node, std::span<Value> qkv, int weights) {
  require(node.has(weights) == node.has(weights + 1), "the two norms' weights come together");
  for (int i = 0; i < 2; ++i) {
    const float epsilon = node.real(i == 0 ? "q_norm_epsilon" : "k_norm_epsilon",
                                    node.real("qk_norm_epsilon", 1e-6F));
    if (!node.has(weights)) continue;
    const Value normal = norm(widen(qkv[i]), {3}, false, epsilon);
    const Value scale = cast(node.input(weights + i, 1), normal.dtype());
    qkv[i] = cast(normal * broadcast(scale, {normal.dim(3)}), qkv[i].dtype());
  }
}

void group_query_attention(Context& node) {
  require(node.has(kPastKey) == node.has(kPastValue), "past_key and past_value come together");
  const bool causal = node.flag("causal", true);
  const bool slides = node.flag("sliding_window_cache");
  const std::optional<int64_t> window = read_window(node, "local_window_size");
  require(causal || !(window || node.has(kQueryLengths)),
          "local_window_size and query_seqlens need causal attention");
  require(!slides || window > 0, "sliding_window_cache needs a positive local_window_size");
  node.integer("qk_output", 0);  // only for a fourth output

  std::vector<Value> qkv = read_groups(node, [&](int index) { return node[index]; });
  normalize_heads(node, qkv, kQueryNorm);
  const Places places = node.has(kQueryLengths)
                            ? read_padded_places(node, qkv[0], slides)
                            : read_places(node, qkv[0], {kTotal, kLastPlaces}, causal, slides);
  rotate_both(node, qkv, places, kCos, node.has(kPositions) ? node.input(kPositions, 2) : Value());

  const SlidingCache sliding = {slides ? node.input(kPastKey, 4).dim(2) : 0, window.value_or(0)};
  for (int i = 0; i < 2; ++i) {
    const Value past = node.has(kPastKey) ? node.input(kPastKey + i, 4) : Value();
    const CacheFormat format = read_format(node, i == 0 ? "k_quant_type" : "v_quant_type",
                                           kKeyScale + i, kPastKey + i, qkv[1 + i]);
    const Value x = format.encoded(qkv[1 + i]);
    const bool in_place = past && node.is_target(past);
    const Cached cached = slides ? sliding.update(past, x, places, in_place)
                                 : update_cache(past, x, places, in_place);
    node.give(1 + i, cached.present);
    qkv[1 + i] = format.decoded(cached.used);
  }
  Attention attention{qkv[0], qkv[1], qkv[2], node.real("scale", 0), node.real("softcap", 0)};
  if (places.kept) {
    const Value before = slides ? sliding.held(places.kept) : places.kept;
    attention.ends = squeeze(causal ? before + places.count : places.filled, 1);
  }
  Reach reach;
  if (causal) reach.after = 0;
  if (window) reach.before = *window - 1;
  attention.limit_at_ends(reach);
  if (node.has(kScoreBias)) {
    const Value bias = node.input(kScoreBias, 4);
    const Dim length = qkv[1].dim(1);
    if (places.kept && (slides || node.has(kQueryLengths))) {
      fail(ErrorCode::Unsupported, "attention_bias needs a cache that holds all of its rows' keys");
    }
    attention.add(slice(bias, 3, places.total - length, length));
  }
  if (node.integer("smooth_softmax", 0) == 1) attention.sinks = real(node.graph(), DType::F32, 0);
  if (node.has(kSinks)) attention.sinks = node.input(kSinks, 1);

  node.give(0, merge_axes(attend(attention), 2));
  if (!node.wants(3)) return;
  if (slides) fail(ErrorCode::Unsupported, "qk_output is not supported with sliding_window_cache");
  node.give(3, cast(scores_output(node, attention, places), qkv[0].dtype()));
}

void sparse_attention(Context& node) {
  Graph& graph = node.graph();
  std::vector<Value> qkv = read_groups(node, [&](int index) { return node[index]; });
  const Places places = read_places(node, qkv[0], {kSparseTotal, kLengths, 1}, true, false);
  rotate_both(node, qkv, places, kSparseCos, {});
  for (int i = 0; i < 2; ++i) {
    const Value past = node.input(kPastKey + i, 4);
    const Cached cached = update_cache(past, qkv[1 + i], places, node.is_target(past));
    node.give(1 + i, cached.present);
    qkv[1 + i] = cached.used;
  }
  Attention attention{qkv[0], qkv[1], qkv[2], node.real("scale", 0)};
  if (places.kept) attention.ends = squeeze(places.kept + places.count, 1);
  attention.limit_at_ends({.after = 0});

  const int64_t size = read_heads(node, "sparse_block_size");
  const Value starts = node.input(kRowStarts, 2);
  const Value columns = node.input(kBlockColumns, 2);
  const Dim layouts = starts.dim(0);
  const Dim blocks = ceil_div(places.total, size);
  require(decide_less(0, layouts) && decide_equal(columns.dim(0), layouts) &&
              decide_less(blocks, starts.dim(1)),
          "the block indices do not cover {} positions", places.total.value());
  // The same function in every layer, so that they share the mask.
  static const auto kExpand = std::make_shared<const op::HostFunction>(
      [](std::span<const Tensor> operands) { return std::vector{expand_blocks(operands)}; });
  const Value mask =
      graph.add(op::Host{"block mask", {{DType::Bool, {layouts, blocks, blocks}}}, kExpand},
                {starts, columns, integer(graph, DType::I64, blocks)});
  const Value layout = apply(Opcode::Rem, positions(graph, qkv[0].dim(2), 1, 3), layouts);
  const Value rows = broadcast(places.of_tokens(graph), {qkv[0].dim(0), places.count}) / size;
  const Value by_query = gather(merge_axes(mask, 0, 2), layout * blocks + unsqueeze(rows, 1), 0);
  attention.allow(gather(by_query, iota(graph, DType::I32, places.total) / size, 3));
  node.give(0, merge_axes(attend(attention), 2));
}

}  // namespace sanderling::onnx
