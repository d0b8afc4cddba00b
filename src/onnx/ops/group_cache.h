// The caches of GroupQueryAttention. Each row of a batch has a length of its own. Mostly they are
// all the same, and then a cache grows by a plain Concat.
#pragma once

#include "onnx/ops/attend.h"

namespace sanderling::onnx {

/// Where a run's tokens go.
struct Places {
  /// How many there are in a row, and the most that a row may then have.
  Dim count, total;
  /// For each row, [batch, 1], how many come before them. Null if that is `total - count` for all.
  Value kept = {};
  /// If `kept` is set, how many each row then has. Its other tokens are padding.
  Value filled = {};

  /// [batch, count] or [count]
  Value of_tokens(Graph& graph) const;
};

/// A past that is longer than it needs to be keeps its size. As in ONNX Runtime, what is not filled
/// stays as it was if the update is `in_place`, and is otherwise zero.
Cached update_cache(Value past, Value x, const Places& places, bool in_place);

/// A cache of only the latest positions. When it is full, it drops all that the window has passed.
struct SlidingCache {
  Dim capacity;
  int64_t window;

  /// How many positions it holds after so many tokens.
  Dim held(Dim tokens) const;
  Value held(Value tokens) const;
  Cached update(Value past, Value x, const Places& places, bool in_place) const;
};

/// How the numbers in a cache stand for keys or values.
class CacheFormat {
 public:
  /// `scale` is null for a cache of floats. With 4 `bits`, a byte holds two numbers.
  CacheFormat(Value scale, DType stored, int64_t bits, Value x);

  /// Both take and give [batch, s, heads, d].
  Value encoded(Value x) const;
  Value decoded(Value x) const;

 private:
  Value scale_;
  DType stored_, type_;
  bool packed_;
  Dim depth_;
};

}  // namespace sanderling::onnx
