// What the attention operators share. Heads lie as op::Attention has them: [batch, s, heads, d].
#pragma once

#include "graph/decompose.h"
#include "onnx/context.h"

namespace sanderling::onnx {

/// How many keys before and after its own place a query sees. Nothing stands for all.
struct Reach {
  std::optional<int64_t> before, after;
};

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
  /// Null, or I32 [batch]: where each row's keys end. What lies past that has no effect, even if it
  /// is NaN, and the row's causal offset is less by the keys that it lacks.
  Value ends = {};

  /// Adds to the bias.
  void add(Value term);
  /// Hides the keys for which a Bool is false.
  void allow(Value visible);
  /// Hides the keys that are out of reach, where query i is at the place first + i.
  void limit(const Reach& reach, Dim first);
  /// The same where `first` is I32 [batch, 1].
  void limit(const Reach& reach, Value first);
  /// As `limit`, where the queries are the last tokens before their row's `ends`.
  void limit_at_ends(const Reach& reach);
};

Scores scores_of(const Attention& attention);
/// The whole of it, as one op: [batch, s, heads, dv].
Value attend(const Attention& attention);

/// An attribute that counts heads.
int64_t read_heads(const Attributes& node, std::string_view name);
/// An attribute that counts keys. Nothing, if it is negative or more than a sequence can have.
std::optional<int64_t> read_window(const Attributes& node, std::string_view name);
/// Refuses any other value of an attribute that has this one by default.
void support_only(const Attributes& node, std::string_view name, int64_t value);
/// Refuses an optional input.
void support_without(Context& node, int index, std::string_view name);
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
/// `cache` with `update` written along an axis, at `places` that broadcast to the update's axes up
/// to that one. A place out of range fails the run. The cost in place is that of the update.
Value write_at(Value cache, int axis, Value places, Value update);

/// Turns pairs of each head's first 2 * n elements, by `cos` and `sin` of [batch, s, n] or [s, n].
/// A pair is two neighbours if `interleaved`, and else n apart.
Value rotate(Value x, Value cos, Value sin, bool interleaved);

}  // namespace sanderling::onnx
