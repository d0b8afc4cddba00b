// PagedAttention. The tokens of all sequences come in one row, and a table says which blocks of the
// cache each sequence has. They are gathered into a padded batch.
#include "onnx/ops/common.h"
#include "onnx/ops/group_attention.h"
#include "onnx/ops/group_cache.h"
#include "onnx/ops/indexing.h"

namespace sanderling::onnx {
namespace {

enum Input {
  kKeyCache = 3,
  kStarts = 5,
  kPastLengths,
  kTable,
  kCos,
  kSin,
  kSlots,
  kSinks,
  kQueryNorm,
  kKeyScale = 14,
  kBounds = 16,
};

struct Longest {
  Dim queries = 0, keys = 0;
};

Longest read_longest(Context& node) {
  const std::vector<Dim> starts = node.dims(kStarts);
  const std::vector<Dim> pasts = node.dims(kPastLengths);
  require(starts.size() == pasts.size() + 1,
          "there should be a start for each sequence, and an end");
  Longest longest;
  for (size_t i = 0; i < pasts.size(); ++i) {
    longest.queries = max(longest.queries, starts[i + 1] - starts[i]);
    longest.keys = max(longest.keys, pasts[i] + starts[i + 1] - starts[i]);
  }
  return longest;
}

}  // namespace

void paged_attention(Context& node) {
  Graph& graph = node.graph();
  if (!node.wants(1) || !node.wants(2)) {
    fail(ErrorCode::Unsupported, "a run changes no input, so the model must return both caches");
  }
  node.choice("kv_cache_layout", {"SEPARATE"});
  for (const char* name : {"rotary_offset", "v_head_size"}) support_only(node, name, 0);
  for (const char* name : {"k_cache_dtype", "v_cache_dtype"}) {
    node.choice(name, {"float16", "bfloat16", "int8", "float8e4m3fn"});  // the cache's own type
  }
  node.optional(kBounds);  // which only hint at what the lengths say
  const Longest longest = read_longest(node);
  const Value table = node.input(kTable, 2);
  const Dim sequences = table.dim(0);
  const Dim block = node.input(kKeyCache, 4).dim(1);
  const Value firsts = slice(node.input(kStarts, 1), 0, 0, sequences);
  const Value ends = slice(node[kStarts], 0, 1, sequences);
  const Value lengths = node.input(kPastLengths, 1) + (ends - firsts);

  std::vector<Value> qkv = read_groups(node, [&](int i) { return unsqueeze(node.input(i, 2), 0); });
  const Value tokens = iota(graph, DType::I32, qkv[0].dim(1));
  const Value passed = cast(less_equal(unsqueeze(ends, 1), tokens), DType::I32);
  const Value owners = squeeze(reduce(op::Reduce::Sum, passed, {0}), 0);
  const Value from_end = tokens - gather(ends, owners, 0);
  const Value places = gather(lengths, owners, 0) + from_end;
  const auto slots_at = [&](Value sequence, Value place) {
    const Value entry = sequence * table.dim(1) + checked_indices(place / block, table.dim(1));
    return gather(merge_axes(table, 0), entry, 0) * block + apply(Opcode::Rem, place, block);
  };

  normalize_heads(node, qkv, kQueryNorm);
  const bool interleaved = node.flag("rotary_interleaved");
  for (const int index : {kCos, kSin}) node.optional(index);  // only for do_rotary
  for (Value& x : std::span(qkv).first(node.flag("do_rotary") ? 2 : 0)) {
    x = rotate(x, gather(node.input(kCos, 2), places, 0), gather(node.input(kSin, 2), places, 0),
               interleaved);
  }

  const Value key_places = iota(graph, DType::I32, longest.keys);
  const Value listed = slots_at(positions(graph, sequences, 0, 2), key_places);
  const Value read = select(less(key_places, unsqueeze(lengths, 1)), listed, 0);
  const Value written = node.has(kSlots) ? node.input(kSlots, 1) : slots_at(owners, places);
  for (int i = 0; i < 2; ++i) {
    const Value cache = node.input(kKeyCache + i, 4);
    const bool is_quantized = node.choice(i == 0 ? "k_quant_type" : "v_quant_type",
                                          {"NONE", "PER_TENSOR", "PER_CHANNEL"}) != 0;
    const CacheFormat format(is_quantized ? node[kKeyScale + i] : Value(), cache.dtype(), 8,
                             qkv[1 + i]);
    const Value present =
        write_at(merge_axes(cache, 0, 2), 0, written, squeeze(format.encoded(qkv[1 + i]), 0));
    node.give(1 + i, reshape(present, cache.shape()));
    qkv[1 + i] = format.decoded(gather(present, read, 0));
  }

  // Each row's queries end where its keys do, and the padding in front repeats some token.
  const Value padded =
      unsqueeze(ends, 1) - longest.queries + iota(graph, DType::I32, longest.queries);
  Attention attention{gather(squeeze(qkv[0], 0), maximum(padded, 0), 0), qkv[1], qkv[2],
                      node.real("scale", 0), node.real("softcap", 0)};
  attention.ends = lengths;
  if (node.has(kSinks)) attention.sinks = node.input(kSinks, 1);
  Reach reach;
  if (node.flag("is_causal", true)) reach.after = 0;
  if (const auto window = read_window(node, "local_window_size")) reach.before = *window - 1;
  attention.limit_at_ends(reach);
  const Value rows = merge_axes(merge_axes(attend(attention), 2), 0, 2);
  node.give(0, gather(rows, (owners + 1) * longest.queries + from_end, 0));
}

}  // namespace sanderling::onnx
