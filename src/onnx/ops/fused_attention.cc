// ONNX Runtime's attention operators.
#include <cmath>

#include "onnx/ops/attend.h"
#include "onnx/ops/common.h"
#include "onnx/ops/group_attention.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/movement.h"
#include "onnx/ops/quantization.h"
#include "onnx/ops/state_layers.h"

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
  const float filter = node.real("mask_filter_value", -10000);
  if (node.has(mask)) {
    const Value fill = real(node.graph(), attention.q.dtype(), filter);
    attention.add(select(unmasked(node[mask], attention), 0, fill));
  }
  if (node.has(bias)) attention.add(node.input(bias, 4));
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
Value rotate_from(Value x, Dim first, int64_t given) {
  constexpr double kBase = 10000;
  const int64_t pairs = (given != 0 ? given : pin(x.dim(3))) / 2;
  const Value rates = apply(Opcode::Exp, iota(x.graph(), DType::F32, pairs) *
                                             (-std::log(kBase) / static_cast<double>(pairs)));
  const Value angles = unsqueeze(iota(x.graph(), DType::F32, x.dim(1)) + first, 1) * rates;
  return rotate(x, apply(Opcode::Cos, angles), apply(Opcode::Sin, angles), false);
}

// As `extend`. A search gives a cache of fixed size just the room that it needs, which is to say
// that it grows.
Cached extend_cache(Value past, Dim length, Value x, bool fixed) {
  const auto* joined = past && fixed ? past.as<op::Concat>() : nullptr;
  const bool grows = joined && joined->axis == past.rank() - 2 &&
                     past.node->operands[0].dim(-2) == length && past.dim(-2) == length + x.dim(-3);
  return extend(grows ? past.node->operands[0] : past, length, x, fixed && !grows);
}

// The keys or values that a row attends to. In a beam search, `table` [batch, beams, capacity] may
// say from which beam's cache each of the `length` earlier ones comes.
Value through_beams(Context& node, int table, Value used, Dim length) {
  if (table == kNoInput || !node.has(table) || length == 0) return used;
  const Dim beams = node.input(table, 3).dim(1);
  if (decide_equal(beams, 1)) return used;
  require(decide_equal(node[table].dim(0) * beams, used.dim(0)) &&
              decide_less_equal(length, node[table].dim(2)),
          "cache_indirection should be [batch, beams, capacity]");
  require_countable(used.dim(0) * used.dim(1));
  const Value sources = checked_indices(slice(node[table], 2, 0, length), beams);
  const Value rows = positions(node.graph(), sources.dim(0), 0, 3) * beams + sources;
  const Value places = merge_axes(rows, 0, 2) * used.dim(1) + count_to(used, length);
  const Value added = slice(used, 1, length, used.dim(1) - length);
  return concat({gather(merge_axes(used, 0, 2), places, 0), added}, 1);
}

struct SelfAttentionInputs {
  int mask, past, bias, past_length, beams = kNoInput;
};

void self_attention(Context& node, Value projected, const SelfAttentionInputs& at) {
  std::vector<Value> qkv = split_projection(node, projected);
  const bool fixed = node.flag("past_present_share_buffer");
  const Value past = node.has(at.past) ? node.input(at.past, 5) : Value();
  require(!past || decide_equal(past.dim(0), 2), "the past should hold the keys and the values");
  Dim length = past ? past.dim(3) : 0;
  const Value filled_length = node.optional(at.past_length);  // only a fixed cache heeds it
  require(!past || !fixed || filled_length, "past_present_share_buffer needs past_sequence_length");
  if (past && fixed) length = node.dim(at.past_length);
  const int64_t rotated = node.integer("rotary_embedding_dim", 0);
  for (int i = 0; i < 2 && node.flag("do_rotary"); ++i)
    qkv[i] = rotate_from(qkv[i], length, rotated);

  Attention attention{qkv[0], qkv[1], qkv[2]};
  if (past || node.wants(1)) {
    const Cached both = extend_cache(past, length, stack({qkv[1], qkv[2]}, 0), fixed);
    attention.k = through_beams(node, at.beams, pick(both.used, 0, 0), length);
    attention.v = through_beams(node, at.beams, pick(both.used, 0, 1), length);
    node.give(1, both.present);
  }
  read_masks(node, attention, length, at.mask, at.bias);
  node.give(0, merge_axes(attend(attention), 2));
}

void float_attention(Context& node) {
  const Value projected = matmul(node.input(0, 3), node.input(1, 2));
  self_attention(node, node.has(2) ? projected + node.input(2, 1) : projected, {3, 4, 5, 6, 8});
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
  require(node.has(1) || !node.has(2), "a value needs a key");
  if (!node.has(1) && node[0].rank() == 3) return split_projection(node, node[0]);
  if (!node.has(1)) return unpack(0, 3);
  const Value q = split_heads(node[0], heads);
  if (!node.has(2)) return {q, unpack(1, 2)[0], unpack(1, 2)[1]};
  if (node[1].rank() == 4) return {q, swap_heads(node[1]), swap_heads(node.input(2, 4))};
  return {q, split_heads(node[1], heads), split_heads(node[2], heads)};
}

struct MultiHeadInputs {
  int bias, mask, score_bias, past_key, past_value, past_length, beams;
};

void multi_head(Context& node, const MultiHeadInputs& at) {
  const bool has_past = node.has(at.past_key);
  require(has_past == node.has(at.past_value), "past_key and past_value come together");
  std::vector<Value> qkv = read_unpacked(node);
  if (node.has(at.bias)) {
    Shape widths;
    for (const Value part : qkv) widths.push_back(part.dim(2) * part.dim(3));
    const std::vector<Value> biases = split(node.input(at.bias, 1), 0, widths);
    // Keys and values that come from a cache have had theirs.
    const int biased = node.has(1) && node[1].rank() == 4 ? 1 : 3;
    for (int i = 0; i < biased; ++i) qkv[i] = qkv[i] + reshape(biases[i], lengths_of(qkv[i], 2));
  }
  const bool fixed = node.optional(at.past_length) && has_past;
  const bool says_fixed = node.flag("past_present_share_buffer");
  require(fixed || !has_past || !says_fixed,
          "past_present_share_buffer needs past_sequence_length");
  Dim length = has_past ? node.input(at.past_key, 4).dim(2) : 0;
  if (fixed) length = node.dim(at.past_length);
  require(fixed || !has_past || decide_equal(node[at.past_value].dim(2), length),
          "past_key and past_value differ in length");
  const Cached keys = extend_cache(node.optional(at.past_key), length, qkv[1], fixed);
  const Cached values = extend_cache(node.optional(at.past_value), length, qkv[2], fixed);
  Attention attention{qkv[0], through_beams(node, at.beams, keys.used, length),
                      through_beams(node, at.beams, values.used, length)};
  read_masks(node, attention, length, at.mask, at.score_bias);
  node.give_all({merge_axes(attend(attention), 2), keys.present, values.present});
  if (node.wants(3)) node.give(3, cast(scores_of(attention).biased, qkv[0].dtype()));
}

void multi_head_attention(Context& node) { multi_head(node, {3, 4, 5, 6, 7, 8, 9}); }
void masked_multi_head_attention(Context& node) { multi_head(node, {10, 3, 4, 5, 6, 7, 9}); }

// ---- RelativePositionBias

// T5's buckets: one for each short distance, and then wider and wider ones up to max_distance.
Value relative_position_bias(Context& node) {
  const Dim heads = node.input(0, 2).dim(1);
  int64_t buckets = pin(node[0].dim(0));
  const Value table = reshape(node[0], {heads, buckets});  // It lies by columns.
  const Value ahead = count_to(table, node.dim(2)) - unsqueeze(count_to(table, node.dim(1)), 1);
  const bool both_ways = node.flag("is_bidirectional");
  if (both_ways) buckets /= 2;
  const int64_t exact = buckets / 2;
  const int64_t farthest = node.integer("max_distance");
  require(exact > 0 && farthest > exact, "there are too few buckets, or max_distance is too small");
  const Value distance = both_ways ? apply(Opcode::Abs, ahead) : maximum(-ahead, 0);
  const double rate = static_cast<double>(buckets - exact) /
                      std::log(static_cast<double>(farthest) / static_cast<double>(exact));
  constexpr double kSlack = 2e-5;  // A distance at a bucket's very start is not rounded out of it.
  const Value steps = apply(Opcode::Log, cast(maximum(distance, exact), DType::F32) / exact) * rate;
  Value bucket = minimum(minimum(distance, exact) + cast(steps + kSlack, DType::I32), buckets - 1);
  if (both_ways) bucket = select(less(0, ahead), bucket + buckets, bucket);
  return unsqueeze(gather(table, bucket, 1), 0);
}

// ---- RotaryEmbedding

Value rotary_embedding(Context& node) {
  support_only(node, "is_packed_batching", 0);
  if (const float scale = node.real("scale", 1); scale != 1 && scale != 0) {
    fail(ErrorCode::Unsupported, "scale = {} is not supported", scale);
  }
  const bool counts_heads = node.integer("num_heads", 0) != 0;
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const Dim pairs = given != 0 ? given / 2 : node.input(2, 2).dim(1);
  Value x = node[0];
  const bool flat = x.rank() == 3;
  if (!flat) {
    x = swap_heads(node.input(0, 4));
  } else if (counts_heads) {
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

constexpr const char* kPlainKeys = "Cached keys lie as on ONNX Runtime's CPU, not as on its CUDA.";

constexpr Operator kRows[] = {
    {"Attention", {2, 7}, float_attention, 2},
    {"CausalConvWithState", {2, 4}, causal_conv, 2, "One spatial axis."},
    {"DecoderMaskedMultiHeadAttention", {1, 11}, masked_multi_head_attention, 4, kPlainKeys},
    {"DecoderMaskedSelfAttention", {7, 9}, float_attention, 2, kPlainKeys},
    {"GroupQueryAttention", {7, 17}, group_query_attention, 4},
    {"LinearAttention", {3, 6}, linear_attention, 2},
    {"MultiHeadAttention", {1, 10}, multi_head_attention, 4},
    {"QAttention", {5, 9}, quantized_attention, 2},
    {"RelativePositionBias", 3, relative_position_bias},
    {"RotaryEmbedding", 4, rotary_embedding, 1, "No is_packed_batching or scale."},
};

}  // namespace

extern const Family kFusedAttention{"Attention", "com.microsoft", kRows};

}  // namespace sanderling::onnx
