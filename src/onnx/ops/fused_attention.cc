// ONNX Runtime's attention operators.
#include <cmath>

#include "onnx/ops/attend.h"
#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/movement.h"
#include "onnx/ops/quantization.h"

namespace sanderling::onnx {
namespace {

Value count_to(Value beside, Dim length) { return iota(beside.graph(), DType::I32, length); }

// ---- Attention and MultiHeadAttention

// Which keys a mask in any of its forms leaves, to broadcast with the scores.
Value unmasked(Value mask, const Attention& attention) {
  const Dim batch = attention.q.dim(0);
  const Dim queries = attention.q.dim(1);
  const Dim keys = attention.k.dim(1);
  mask = cast(mask, DType::I32);
  if (mask.rank() == 1) {  // where each row ends, and then perhaps where it starts
    const auto bound = [&](Dim first) { return along(slice(mask, 0, first, batch), 0, 4); };
    const Value before_end = less(count_to(mask, keys), bound(0));
    if (decide_equal(mask.dim(0), batch)) return before_end;
    if (decide_equal(mask.dim(0), 3 * batch + 2)) return before_end;
    require(decide_equal(mask.dim(0), 2 * batch), "a mask of {} lengths does not fit a batch of {}",
            mask.dim(0).value(), batch.value());
    return before_end & less_equal(bound(batch), count_to(mask, keys));
  }
  require(mask.rank() >= 2 && mask.rank() <= 4, "the mask should have from 1 to 4 axes");
  if (mask.rank() == 4) mask = slice(slice(mask, 2, keys - queries, queries), 3, 0, keys);
  while (mask.rank() < 4) mask = unsqueeze(mask, 1);
  return less(0, mask);
}

void read_masks(Context& node, Attention& attention, Dim past, int mask, int bias) {
  attention.scale = node.real("scale", 0);
  // A lone query sees every key, even those of another sequence.
  const Dim is_lone = max(2 - attention.q.dim(1), 0);
  if (node.flag("unidirectional")) attention.causal_offset = past + is_lone * attention.k.dim(1);
  if (node.has(mask)) {
    const Value fill =
        real(node.graph(), attention.q.dtype(), node.real("mask_filter_value", -10000));
    attention.add(select(unmasked(node[mask], attention), 0, fill));
  }
  if (node.has(bias)) attention.add(node.input(bias, 4));
}

struct Cached {
  Value present;  // as the cache lies
  Value used;     // as Attention takes it
};

// Puts `x` after the first `length` positions of `past`, which keeps its size if it is `fixed`.
Cached extend(Value past, Dim length, Value x, bool fixed) {
  const Dim total = length + x.dim(1);
  std::vector<Value> parts = {swap_heads(x)};
  if (past) parts.insert(parts.begin(), slice(past, 2, 0, length));
  if (past && fixed) {
    require(decide_less_equal(total, past.dim(2)), "a cache of {} positions has no room for {}",
            past.dim(2).value(), total.value());
    parts.push_back(slice(past, 2, total, past.dim(2) - total));
  }
  const Value present = concat(std::move(parts), 2);
  return {present, swap_heads(slice(present, 2, 0, total))};
}

std::vector<Value> split_projection(Context& node, Value projected) {
  Shape widths = to_shape(node.integers("qkv_hidden_sizes"));
  if (widths.empty()) widths.assign(3, floor_div(projected.dim(-1), 3));
  require(widths.size() == 3, "qkv_hidden_sizes should have 3 elements");
  std::vector<Value> parts = split(projected, -1, widths);
  for (Value& part : parts) part = split_heads(part, read_heads(node, "num_heads"));
  return parts;
}

// As GPT-NeoX, with angles that no input gives.
Value rotate_from(Context& node, Value x, Dim first) {
  constexpr double kBase = 10000;
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const int64_t pairs = (given != 0 ? given : pin(x.dim(3))) / 2;
  const Value rates = apply(Opcode::Exp, iota(node.graph(), DType::F32, pairs) *
                                             (-std::log(kBase) / static_cast<double>(pairs)));
  const Value angles = unsqueeze(iota(node.graph(), DType::F32, x.dim(1)) + first, 1) * rates;
  return rotate(x, apply(Opcode::Cos, angles), apply(Opcode::Sin, angles), false);
}

struct SelfAttentionInputs {
  int mask, past, bias, past_length;
};

void self_attention(Context& node, Value projected, const SelfAttentionInputs& at) {
  std::vector<Value> qkv = split_projection(node, projected);
  const bool fixed = node.flag("past_present_share_buffer");
  const Value past = node.has(at.past) ? node.input(at.past, 5) : Value();
  require(!past || decide_equal(past.dim(0), 2), "the past should hold the keys and the values");
  Dim length = past ? past.dim(3) : 0;
  if (past && fixed) length = node.dim(at.past_length);
  for (int i = 0; i < 2 && node.flag("do_rotary"); ++i) qkv[i] = rotate_from(node, qkv[i], length);

  const Cached keys = extend(past ? pick(past, 0, 0) : past, length, qkv[1], fixed);
  const Cached values = extend(past ? pick(past, 0, 1) : past, length, qkv[2], fixed);
  Attention attention{qkv[0], keys.used, values.used};
  read_masks(node, attention, length, at.mask, at.bias);
  node.give(0, merge_axes(attend(attention), 2));
  if (node.wants(1)) node.give(1, stack({keys.present, values.present}, 0));
}

void float_attention(Context& node) {
  const Value projected = matmul(node.input(0, 3), node.input(1, 2));
  self_attention(node, node.has(2) ? projected + node.input(2, 1) : projected, {3, 4, 5, 6});
}

void quantized_attention(Context& node) {
  const Value projected =
      dequantized_matmul(read_quantized(node, 0, 3, 6), read_quantized(node, 1, 4, 7));
  self_attention(node, cast(projected, node[2].dtype()) + node.input(2, 1),
                 {5, 8, kNoInput, kNoInput});
}

// The query, the key and the value of MultiHeadAttention, however they are packed.
std::vector<Value> read_unpacked(Context& node) {
  const int64_t heads = read_heads(node, "num_heads");
  const auto unpack = [&](int index, int count) {
    const Value packed = node.input(index, 5);
    require(decide_equal(packed.dim(2), heads) && decide_equal(packed.dim(3), count),
            "input {} should be [batch, sequence, {}, {}, head size]", index, heads, count);
    std::vector<Value> parts(count);
    for (int i = 0; i < count; ++i) parts[i] = pick(packed, 3, i);
    return parts;
  };
  if (!node.has(1)) return unpack(0, 3);
  const Value q = split_heads(node[0], heads);
  if (!node.has(2)) return {q, unpack(1, 2)[0], unpack(1, 2)[1]};
  if (node[1].rank() == 4) return {q, swap_heads(node[1]), swap_heads(node.input(2, 4))};
  return {q, split_heads(node[1], heads), split_heads(node[2], heads)};
}

void multi_head_attention(Context& node) {
  enum { kBias = 3, kMask, kScoreBias, kPastKey, kPastValue, kPastLength, kBeams };
  if (node.has(kBeams)) fail(ErrorCode::Unsupported, "cache_indirection is not supported");
  require(node.has(kPastKey) == node.has(kPastValue), "past_key and past_value come together");
  std::vector<Value> qkv = read_unpacked(node);
  if (node.has(kBias)) {
    Shape widths;
    for (const Value part : qkv) widths.push_back(part.dim(2) * part.dim(3));
    const std::vector<Value> biases = split(node.input(kBias, 1), 0, widths);
    // Keys and values that come from a cache have had theirs.
    const int biased = node.has(1) && node[1].rank() == 4 ? 1 : 3;
    for (int i = 0; i < biased; ++i) qkv[i] = qkv[i] + reshape(biases[i], lengths_of(qkv[i], 2));
  }
  const bool fixed = node.has(kPastKey) && node.has(kPastLength);
  Dim length = node.has(kPastKey) ? node.input(kPastKey, 4).dim(2) : 0;
  if (fixed) length = node.dim(kPastLength);
  require(fixed || !node.has(kPastValue) || decide_equal(node[kPastValue].dim(2), length),
          "past_key and past_value differ in length");
  const Cached keys = extend(node.optional(kPastKey), length, qkv[1], fixed);
  const Cached values = extend(node.optional(kPastValue), length, qkv[2], fixed);
  Attention attention{qkv[0], keys.used, values.used};
  read_masks(node, attention, length, kMask, kScoreBias);
  node.give_all({merge_axes(attend(attention), 2), keys.present, values.present});
  if (node.wants(3)) node.give(3, cast(scores_of(attention).biased, qkv[0].dtype()));
}

// ---- RotaryEmbedding

Value rotary_embedding(Context& node) {
  if (node.flag("is_packed_batching")) {
    fail(ErrorCode::Unsupported, "is_packed_batching is not supported");
  }
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const Dim pairs = given != 0 ? given / 2 : node.input(2, 2).dim(1);
  Value x = node[0];
  const bool flat = x.rank() == 3;
  if (!flat) {
    x = swap_heads(node.input(0, 4));
  } else if (node.integer("num_heads", 0) != 0) {
    x = split_heads(x, read_heads(node, "num_heads"));
  } else {
    x = split_heads(x, floor_div(x.dim(2), 2 * pairs));
  }
  Value places = node[1];
  if (places.rank() < 2) places = node.scalar(1) + iota(node.graph(), places.dtype(), x.dim(1));
  const auto table = [&](int index) {
    return gather(slice(node.input(index, 2), 1, 0, pairs), places, 0);
  };
  const Value y = rotate(x, table(2), table(3), node.flag("interleaved"));
  return flat ? merge_axes(y, 2) : swap_heads(y);
}

// ---- GroupQueryAttention. Each row of the batch has a length of its own, which stays on the
// device, so that one graph serves prompts and decoding steps, growing caches and fixed ones.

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
  const Dim count = places.dim(1);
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

void group_query_attention(Context& node) {
  if (node.string("k_quant_type", "NONE") != "NONE" ||
      node.string("v_quant_type", "NONE") != "NONE") {
    fail(ErrorCode::Unsupported, "a quantised cache is not supported");
  }
  require(node.has(kPastKey) == node.has(kPastValue), "past_key and past_value come together");
  std::vector<Value> qkv = read_groups(node);
  const Dim count = qkv[0].dim(1);
  const Dim total = node.dim(kTotal);
  require(decide_less_equal(count, total), "total_sequence_length is {}, with {} new tokens",
          total.value(), count.value());
  require_countable(total);
  require(decide_equal(node[kLastPlaces].size(), qkv[0].dim(0)),
          "seqlens_k should have an element for each row of the batch");
  const Value last = checked_indices(reshape(node[kLastPlaces], {qkv[0].dim(0), 1}), total);
  const Value kept = maximum(last + (1 - count), 0);
  const Value places = kept + count_to(kept, count);
  if (node.flag("do_rotary")) {
    const Value rows = rotary_places(node, places, total);
    const Value cos = gather(node.input(kCos, 2), rows, 0);
    const Value sin = gather(node.input(kSin, 2), rows, 0);
    for (int i = 0; i < 2; ++i) qkv[i] = rotate(qkv[i], cos, sin, node.flag("rotary_interleaved"));
  }

  const Dim length = node.has(kPastKey) ? max(total, node.input(kPastKey, 4).dim(2)) : total;
  const Value keys = write_rows(node.optional(kPastKey), qkv[1], kept, length);
  const Value values = write_rows(node.optional(kPastValue), qkv[2], kept, length);
  Attention attention{qkv[0], swap_heads(slice(keys, 2, 0, total)),
                      swap_heads(slice(values, 2, 0, total)), node.real("scale", 0),
                      node.real("softcap", 0)};
  attention.causal_offset = total - count;  // of the longest row, which lets kernels skip keys
  const Value own = unsqueeze(unsqueeze(places, 1), 3);
  const Value key = count_to(own, total);
  const int64_t window = std::min<int64_t>(node.integer("local_window_size", -1), INT32_MAX);
  attention.allow(window < 0 ? less_equal(key, own)
                             : less_equal(key, own) & less(own - window, key));
  if (node.has(kScoreBias)) attention.add(slice(node.input(kScoreBias, 4), 3, 0, total));
  if (node.integer("smooth_softmax", 0) == 1) attention.sinks = real(node.graph(), DType::F32, 0);
  if (node.has(kSinks)) attention.sinks = node.input(kSinks, 1);

  node.give_all({merge_axes(attend(attention), 2), keys, values});
  if (!node.wants(3)) return;
  const int64_t stage = node.integer("qk_output", 0);
  require(stage == 1 || stage == 2, "qk_output should be 1 or 2 for a fourth output");
  const Scores scores = scores_of(attention);
  const Value raw = select(less_equal(key, own), scores.biased, 0);
  node.give(3, cast(stage == 1 ? raw : scores.weights, keys.dtype()));
}

constexpr Operator kRows[] = {
    {"Attention", {2, 7}, float_attention, 2},
    {"GroupQueryAttention", {7, 14}, group_query_attention, 4, "The cache is not quantised."},
    {"MultiHeadAttention", {1, 10}, multi_head_attention, 4, "No cache_indirection."},
    {"QAttention", {5, 9}, quantized_attention, 2},
    {"RotaryEmbedding", 4, rotary_embedding, 1, "No is_packed_batching."},
};

}  // namespace

extern const Family kFusedAttention{"Attention", "com.microsoft", kRows};

}  // namespace sanderling::onnx
