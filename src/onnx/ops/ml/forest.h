// Trees laid out for speed.
//
// A row takes a side at random, as far as a processor can foresee, so no step is a jump. Features
// become unsigned keys in the same order, on which every kind of test is one comparison, and
// several walks go on side by side to hide each other's loads.
#pragma once

#include <bit>
#include <limits>

#include "base/allowance.h"
#include "onnx/ops/ml/trees.h"

namespace sanderling::onnx::ml {

enum class Fold { Sum, Min, Max };

/// For features and weights of float or double.
template <class T>
struct Forest {
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  static constexpr Key kNan = 0, kLastKey = std::numeric_limits<Key>::max();

  /// The two zeros have one key. Those next to kNan, on both sides, belong to no number.
  static Key key_of(T number) {
    constexpr Key kZero = Key{1} << (sizeof(Key) * 8 - 1);
    const Key bits = std::bit_cast<Key>(number);
    const Key size = bits & ~kZero;
    const Key key = bits & kZero ? kZero - size : kZero + size;
    return size > std::bit_cast<Key>(std::numeric_limits<T>::infinity()) ? kNan : key;
  }

  /// Leads to test `next` if the key in `column` is from `low` to `low + span`, which may wrap
  /// around, and else to the one after. A leaf spans all keys and leads to itself, so a walk may go
  /// on past its end; its `low` is its first vote.
  struct Test {
    Key low, span;
    uint32_t column, next;
  };
  struct Vote {
    T weight;
    uint32_t target : 31, is_last : 1;
  };
  struct Root {
    uint32_t test, depth;
  };

  Forest(const Trees& trees, Fold fold);

  /// [rows, targets] for x [rows, features]. Votes count in the trees' order, with any number of
  /// threads. A target without votes has -0.
  Tensor scores(const Tensor& x) const;

  std::vector<Test> tests;
  std::vector<Vote> votes;
  std::vector<Root> roots;
  /// The feature of each column, ascending. Only those that a test reads have one.
  std::vector<uint32_t> features;
  int64_t targets;
  Fold fold;
  Allowance allowance;
};

}  // namespace sanderling::onnx::ml
