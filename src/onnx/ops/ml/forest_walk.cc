// The one file of this layer that is built for speed.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/buffer.h"
#include "base/lent_threads.h"
#include "onnx/ops/ml/forest.h"

namespace sanderling::onnx::ml {
namespace {

/// Walks that go on side by side. More would not stay in registers.
constexpr int kLanes = 8;
/// Walks this short are not worth ending early.
constexpr uint32_t kFirstSteps = 8;
/// All of a block's rows pass through a tree while that is in the cache, and so should their keys.
constexpr int64_t kBlockKeyBytes = 128 << 10;
constexpr int64_t kMostBlockRows = 1024;
/// A thread pays for itself from about this many steps.
constexpr int64_t kStepsPerThread = 4096;

using Lanes = std::array<uint32_t, kLanes>;

template <class T, Fold kFold>
class Walker {
 public:
  Walker(const Forest<T>& forest, const Tensor& x, const Tensor& result)
      : forest_(forest),
        x_(x.elements<T>().data()),
        width_(x.shape()[1]),
        scores_(result.elements<T>().data()) {}

  void run(int64_t rows) const {
    constexpr T kNoVote = kFold == Fold::Sum ? -T{0} : std::numeric_limits<T>::quiet_NaN();
    const std::span scores(scores_, rows * forest_.targets);
    std::ranges::fill(scores, kNoVote);
    const int64_t steps = std::ssize(forest_.roots) * (forest_.roots[0].depth + int64_t{1});
    const auto threads_for = [&](int64_t count) {
      return std::clamp<int64_t>(count * std::min(steps, int64_t{1} << 20) / kStepsPerThread, 1,
                                 LentThreads::count());
    };
    if (rows < kLanes) {
      for (int64_t row = 0; row < rows; ++row) score_row(row, threads_for(1));
    } else {
      score_blocks(rows, threads_for(rows));
    }
    if constexpr (kFold != Fold::Sum) {
      std::ranges::replace_if(scores, [](T score) { return std::isnan(score); }, -T{0});
    }
  }

 private:
  using Key = typename Forest<T>::Key;
  using Test = typename Forest<T>::Test;

  /// Takes each lane to its leaf. With kRows of 1 they all read one row's keys.
  template <int kRows>
  [[gnu::always_inline]] static Lanes descend(const Test* tests, const Key* keys, Lanes at,
                                              uint32_t depth) {
    for (uint32_t steps = std::min(depth, kFirstSteps);; steps = std::min(depth, 2U)) {
      for (uint32_t step = 0; step < steps; ++step) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < kLanes; ++lane) {
          const Test& test = tests[at[lane]];
          const Key key = keys[size_t{test.column} * kRows + lane % kRows];
          at[lane] = test.next + (key - test.low > test.span);
        }
      }
      depth -= steps;
      if (depth == 0) return at;
      Key spans = Forest<T>::kLastKey;
#pragma GCC unroll 8
      for (size_t lane = 0; lane < kLanes; ++lane) spans &= tests[at[lane]].span;
      if (spans == Forest<T>::kLastKey) return at;
    }
  }

  template <bool kHasOneTarget = false>
  [[gnu::always_inline]] static void count(const typename Forest<T>::Vote* vote, T* scores) {
    do {
      T& score = scores[kHasOneTarget ? 0 : vote->target];
      if constexpr (kFold == Fold::Sum) {
        score += vote->weight;
      } else {
        score =
            kFold == Fold::Min ? std::fmin(score, vote->weight) : std::fmax(score, vote->weight);
      }
    } while (!vote++->is_last);
  }

  /// A leaf reads column 0, so there is one even if no test needs it.
  int64_t columns() const { return std::max<int64_t>(std::ssize(forest_.features), 1); }

  void write_keys(int64_t row, Key* keys, int stride) const {
    const T* numbers = x_ + row * width_;
    for (const uint32_t feature : forest_.features) {
      *keys = Forest<T>::key_of(numbers[feature]);
      keys += stride;
    }
  }

  /// A lane for each tree.
  void score_row(int64_t row, int64_t threads) const {
    const int64_t trees = std::ssize(forest_.roots);
    const int64_t groups = (trees + kLanes - 1) / kLanes;
    std::vector<Key> keys(columns());
    write_keys(row, keys.data(), 1);
    std::vector<uint32_t> first_votes(groups * kLanes);
    const Test* tests = forest_.tests.data();
    LentThreads::run(threads, [&](int64_t task) {
      for (int64_t group = groups * task / threads; group < groups * (task + 1) / threads;
           ++group) {
        Lanes at;
        uint32_t depth = 0;
#pragma GCC unroll 8
        for (int lane = 0; lane < kLanes; ++lane) {
          const auto& root = forest_.roots[std::min(group * kLanes + lane, trees - 1)];
          at[lane] = root.test;
          depth = std::max(depth, root.depth);
        }
        at = descend<1>(tests, keys.data(), at, depth);
#pragma GCC unroll 8
        for (int lane = 0; lane < kLanes; ++lane) {
          first_votes[group * kLanes + lane] = static_cast<uint32_t>(tests[at[lane]].low);
        }
      }
    });
    T* scores = scores_ + row * forest_.targets;
    first_votes.resize(trees);
    if (forest_.targets > 1) {
      for (const uint32_t vote : first_votes) count(&forest_.votes[vote], scores);
      return;
    }
    T only = *scores;  // in a register, as each vote waits for the one before
    for (const uint32_t vote : first_votes) count<true>(&forest_.votes[vote], &only);
    *scores = only;
  }

  void score_blocks(int64_t rows, int64_t threads) const {
    const int64_t groups = (rows + kLanes - 1) / kLanes;
    const int64_t most_groups = std::clamp<int64_t>(
        kBlockKeyBytes / (columns() * kLanes * int64_t{sizeof(Key)}), 1, kMostBlockRows / kLanes);
    const int64_t rounds = (groups + most_groups * threads - 1) / (most_groups * threads);
    const int64_t blocks = std::min(groups, rounds * threads);
    LentThreads::run(blocks, [&](int64_t block) {
      const int64_t first = groups * block / blocks * kLanes;
      score_block(first, std::min(groups * (block + 1) / blocks * kLanes, rows) - first);
    });
  }

  /// A lane for each row.
  void score_block(int64_t first, int64_t rows) const {
    const int64_t width = columns();
    const int64_t targets = forest_.targets;
    // As [group, column, lane].
    std::vector<Key> keys((rows + kLanes - 1) / kLanes * kLanes * width);
    for (int64_t row = 0; row < rows; ++row) {
      write_keys(first + row, &keys[row / kLanes * kLanes * width + row % kLanes], kLanes);
    }
    const Test* tests = forest_.tests.data();
    const auto* votes = forest_.votes.data();
    T* scores = scores_ + first * targets;
    std::array<uint32_t, kMostBlockRows> leaves;
    for (const auto [root, depth] : forest_.roots) {
      for (int64_t row = 0; row < rows; row += kLanes) {
        Lanes at;
        at.fill(root);
        at = descend<kLanes>(tests, &keys[row * width], at, depth);
#pragma GCC unroll 8
        for (int lane = 0; lane < kLanes; ++lane) leaves[row + lane] = at[lane];
      }
      for (int64_t row = 0; row < rows; ++row) {
        count(votes + tests[leaves[row]].low, scores + row * targets);
      }
    }
  }

  const Forest<T>& forest_;
  const T* x_;
  int64_t width_;
  T* scores_;
};

}  // namespace

template <class T>
Tensor Forest<T>::scores(const Tensor& x) const {
  const int64_t rows = x.shape()[0];
  Tensor result = uninitialized_tensor(dtype_of<T>(), {rows, targets});
  switch (fold) {
    case Fold::Sum: Walker<T, Fold::Sum>(*this, x, result).run(rows); break;
    case Fold::Min: Walker<T, Fold::Min>(*this, x, result).run(rows); break;
    case Fold::Max: Walker<T, Fold::Max>(*this, x, result).run(rows); break;
  }
  return result;
}

template Tensor Forest<float>::scores(const Tensor&) const;
template Tensor Forest<double>::scores(const Tensor&) const;

}  // namespace sanderling::onnx::ml
