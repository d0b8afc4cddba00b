// What the attention operators share. Heads lie as op::Attention has them: [batch, s, heads, d].
#pragma once

#include "graph/decompose.h"
#include "onnx/context.h"

namespace sanderling::onnx {

struct Attention {
  Value q, k, v;
  /// Zero for 1 / sqrt(d).
  float scale = 0;
  /// If positive, scores are squashed to within it before they meet the bias.
  float softcap = 0;
  /// Null, or what is added to the scores [batch, heads, s, t].
  Value bias = {};
  /// If set, query i sees the keys up to i + causal_offset, and at most `most_keys` of them.
  std::optional<Dim> causal_offset = {};
  std::optional<int64_t> most_keys = {};
  /// Null, or for each head the score of one more key, whose value is zero.
  Value sinks = {};

  /// Adds to the bias.
  void add(Value term);
  /// Hides the keys for which a Bool is false.
  void allow(Value visible);
};

Scores scores_of(const Attention& attention);
/// The whole of it, as one op: [batch, s, heads, dv].
Value attend(const Attention& attention);

/// An attribute that counts heads.
int64_t read_heads(const Attributes& node, std::string_view name);
/// [batch, s, heads * d] as [batch, s, heads, d].
Value split_heads(Value x, Dim heads);
/// Between [batch, heads, s, d], in which caches lie, and [batch, s, heads, d].
inline Value swap_heads(Value x) { return swap_axes(x, -3, -2); }

struct Cached {
  Value present;  // as the cache lies
  Value used;     // as Attention takes it
};
/// Puts x [..., s, heads, d] after the first `length` positions of `past`, which may be null, and
/// which keeps its size if it is `fixed`.
Cached extend(Value past, Dim length, Value x, bool fixed);

/// Turns pairs of each head's first 2 * n elements, by `cos` and `sin` of [batch, s, n] or [s, n].
/// A pair is two neighbours if `interleaved`, and else n apart.
Value rotate(Value x, Value cos, Value sin, bool interleaved);

}  // namespace sanderling::onnx
