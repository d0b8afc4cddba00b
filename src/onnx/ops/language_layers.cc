// The small fused layers of recent language models.
#include <cmath>

#include "onnx/ops/activations.h"
#include "onnx/ops/attend.h"
#include "onnx/ops/common.h"
#include "onnx/ops/group_attention.h"
#include "onnx/ops/normalizations.h"
#include "onnx/ops/state_layers.h"

namespace sanderling::onnx {
namespace {

Value gated_add(Context& node) {
  const Value gate =
      node.has(3) ? apply(Opcode::Sigmoid, matmul(node[2], node.input(3, 2))) : node[2];
  return node[0] + broadcast(node[1] * gate, node[0].shape());
}

Value scaled_norm(Context& node, Value x, Value scale) {
  const Value normal = norm(widen(x), {-1}, false, node.real("epsilon", 1e-5F));
  return scale_and_shift(normal, scale, {}, normal.dtype());
}

Value gated_norm(Context& node) {
  const Value x = node[0];
  const Dim group = node.input(1, 1).dim(0);
  require(decide_less(0, group) && decide_multiple(x.dim(-1), group),
          "the last axis should be a multiple of the scale's length");
  const auto grouped = [&](Value y) {
    return split_axis(y, x.rank() - 1, {floor_div(x.dim(-1), group), group});
  };
  const Value gate = widen(grouped(broadcast(node[2], x.shape())));
  const bool is_plain = node.choice("activation", {"silu", "swish", "sigmoid"}) == 2;
  const Value opened = is_plain ? apply(Opcode::Sigmoid, gate) : silu(gate);
  return reshape(cast(scaled_norm(node, grouped(x), node[1]) * opened, x.dtype()), x.shape());
}

void linear_attention_gate(Context& node) {
  const DType type = node[0].dtype();
  const Value decay = node.input(2, 1) * softplus(widen(node[0]) + node.input(1, 1));
  node.give(0, cast(broadcast(decay, node[0].shape()), type));
  if (node.has(3) || node.wants(1))
    node.give(1, cast(apply(Opcode::Sigmoid, widen(node[3])), type));
}

void engram_gate(Context& node) {
  constexpr double kLeastSize = 1e-6;
  const Value key = node.input(0, 4);
  const Value products = scaled_norm(node, key, node[3]) * scaled_norm(node, node[1], node[4]);
  const Value dot =
      reduce(op::Reduce::Sum, products, {3}) / std::sqrt(static_cast<double>(pin(key.dim(3))));
  const Value root = apply(Opcode::Sqrt, maximum(apply(Opcode::Abs, dot), kLeastSize));
  const Value gate = apply(Opcode::Sigmoid, apply(Opcode::Sign, dot) * root);
  const Value gated = cast(gate * widen(unsqueeze(node.input(2, 3), 2)), key.dtype());
  node.give(0, gated);
  if (node.has(5) || node.wants(1))
    node.give(1, cast(scaled_norm(node, gated, node[5]), key.dtype()));
}

void ngram_hashes(Context& node) {
  enum { kMultipliers = 1, kSizes, kPast, kOffsets, kEnd, kSegments };
  constexpr int64_t kLongestNgram = 64;
  Graph& graph = node.graph();
  const Value ids = node.input(0, 2);
  const Dim count = ids.dim(1);
  const int64_t kept = node.integer("max_ngram_size") - 1;
  const int64_t heads = read_heads(node, "n_head_per_ngram");
  require(kept > 0 && kept < kLongestNgram, "max_ngram_size should be from 2 to {}", kLongestNgram);
  const Value padding = integer(graph, ids.dtype(), node.integer("pad_id"));
  const Value blank = node.has(kEnd) ? node.scalar(kEnd) : padding;
  const bool resets = node.flag("reset_on_eos") && node.has(kEnd);
  const Value all = concat(
      {broadcast(node.has(kPast) ? node.input(kPast, 2) : blank, {ids.dim(0), kept}), ids}, 1);
  // The past counts as part of the first segment.
  const Value segments = node.has(kSegments)
                             ? pad(node.input(kSegments, 2), op::Pad::Edge, {0, kept}, {0, 0})
                             : Value();

  Value mix = ids * pick(node.input(kMultipliers, 1), 0, 0);
  Value is_cut = real(graph, DType::Bool, 0);
  std::vector<Value> mixes;
  for (int64_t back = 1; back <= kept; ++back) {
    const auto earlier = [&](Value x, int64_t by) { return slice(x, 1, kept - by, count); };
    if (resets) is_cut = is_cut | equal(earlier(all, back), blank);
    if (segments) is_cut = is_cut | ~equal(earlier(segments, back), earlier(segments, back - 1));
    const Value term =
        select(is_cut, blank, earlier(all, back)) * pick(node[kMultipliers], 0, back);
    mixes.push_back(mix = apply(Opcode::Xor, mix, term));
  }
  const Value sizes = reshape(node[kSizes], {kept, heads});
  const Value rest = apply(Opcode::Rem, unsqueeze(stack(std::move(mixes), 2), 3), sizes);
  const Value hashes = merge_axes(select(less(rest, 0), rest + sizes, rest), 2);
  node.give(0, node.has(kOffsets) ? hashes + node.input(kOffsets, 1) : hashes);
  node.give(1, slice(all, 1, count, kept));
}

/// For each pair of a head, which of a token's three positions turns it.
Value read_streams(Context& node, int64_t pairs) {
  const std::vector<int64_t> sections = node.integers("mrope_section", 3, 0);
  const auto fits = [&](int64_t length) { return length >= 0 && length <= pairs; };
  require(std::ranges::all_of(sections, fits) && sections[0] + sections[1] + sections[2] == pairs,
          "mrope_section should add up to {}", pairs);
  const int64_t layout = node.integer("mrope_layout", 0);
  require(layout == 0 || layout == 1, "mrope_layout should be 0 or 1, but is {}", layout);
  std::vector<int32_t> streams(pairs);
  for (int32_t i = 0; i < pairs; ++i) {
    const int32_t in_turn = i < 3 * sections[i % 3] ? i % 3 : 0;
    streams[i] = layout == 1 ? in_turn : (i >= sections[0]) + (i >= sections[0] + sections[1]);
  }
  return constant(node.graph(), Tensor::copy_of(streams, {pairs}));
}

Value multimodal_rotary(Context& node) {
  support_only(node, "is_packed_batching", 0);
  const Dim width = node.input(2, 2).dim(1);
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const int64_t pairs = given != 0 ? given / 2 : pin(width);
  require(pairs > 0 && decide_less_equal(pairs, width), "the caches are too narrow");
  const bool flat = node[0].rank() == 3;
  const Dim heads = node.integer("num_heads", 0) != 0 ? read_heads(node, "num_heads")
                                                      : floor_div(node[0].dim(-1), 2 * pairs);
  const Value x = flat ? split_heads(node[0], heads) : swap_heads(node.input(0, 4));
  const Value places = gather(move_axis(node.input(1, 3), 0, 2), read_streams(node, pairs), 2);
  const float scale = node.real("scale", 1);
  const auto table = [&](int index) {
    const Value entries =
        places * node.input(index, 2).dim(1) + iota(node.graph(), DType::I64, pairs);
    return gather(merge_axes(node[index], 0), entries, 0) * scale;
  };
  const Value y = rotate(x, table(2), table(3), node.flag("interleaved"));
  return flat ? merge_axes(y, 2) : swap_heads(y);
}

constexpr Operator kRows[] = {
    {"GatedAdd", {3, 4}, gated_add},
    {"GatedRMSNorm", 3, gated_norm},
    {"LinearAttentionGate", {3, 4}, linear_attention_gate, 2},
    {"MRotaryEmbedding", 4, multimodal_rotary, 1, "No is_packed_batching."},
};

constexpr Operator kRareRows[] = {
    {"EngramGate", {5, 6}, engram_gate, 2},
    {"GatedDeltaNet", {1, 9}, gated_delta_net, 2, "No cu_seqlens or state updates."},
    {"NGramHashMapping", {3, 7}, ngram_hashes, 2},
    {"PagedAttention",
     {8, 17},
     paged_attention,
     3,
     "Separate caches of 8 bits or more, which the model returns. Every token has a slot."},
    {"SparseAttention", {9, 11}, sparse_attention, 3},
};

}  // namespace

extern const Family kLanguageLayers{"Layers of language models", "com.microsoft", kRows};
extern const Family kRareLayers{"Rarer layers of language models", "com.microsoft", kRareRows};

}  // namespace sanderling::onnx
