#include <algorithm>
#include <cmath>

#include "onnx/ops/ml/forest.h"

namespace sanderling::onnx::ml {
namespace {

template <class T>
class Layout {
 public:
  Layout(const Trees& trees, Forest<T>& forest) : trees_(trees), forest_(forest) {}

  void fill() {
    find_features();
    // No test or member takes more than four tests, and no leaf more than one vote of ours.
    const uint64_t most_tests = 4 * (trees_.order.size() + trees_.members.size());
    if (most_tests + trees_.roots.size() > INT32_MAX) {
      fail(ErrorCode::Unsupported, "the trees have too many nodes");
    }
    are_votes_positive_ =
        std::ranges::all_of(trees_.votes, [](const auto& vote) { return vote.weight >= 0; });
    std::vector<Subtree> subtrees(trees_.nodes.size());
    for (const uint32_t index : trees_.order) {
      const Trees::Node& node = trees_.nodes[index];
      subtrees[index] = node.mode == Trees::Leaf
                            ? leaf(node)
                            : branch(node, subtrees[node.if_true], subtrees[node.if_false]);
      forest_.allowance.cover(forest_.tests.size() * sizeof(Test) +
                              forest_.votes.size() * sizeof(typename Forest<T>::Vote));
    }
    for (const uint32_t root : trees_.roots) {
      forest_.roots.push_back({place(subtrees[root].test), subtrees[root].depth});
    }
    forest_.tests.shrink_to_fit();
    forest_.votes.shrink_to_fit();
  }

 private:
  using Key = typename Forest<T>::Key;
  using Test = typename Forest<T>::Test;
  static constexpr Key kNan = Forest<T>::kNan, kLastKey = Forest<T>::kLastKey;

  /// Its first test has no place yet. Each parent gets a copy, beside that of its other child.
  struct Subtree {
    Test test;
    uint32_t depth;
  };

  void find_features() {
    std::vector<uint32_t>& features = forest_.features;
    for (const uint32_t index : trees_.order) {
      if (trees_.nodes[index].mode != Trees::Leaf) features.push_back(trees_.nodes[index].feature);
    }
    std::ranges::sort(features);
    features.erase(std::ranges::unique(features).begin(), features.end());
    features.shrink_to_fit();
  }

  uint32_t place(Test test) {
    const auto at = static_cast<uint32_t>(forest_.tests.size());
    if (test.span == kLastKey) test.next = at;
    forest_.tests.push_back(test);
    return at;
  }

  Subtree leaf(const Trees::Node& node) {
    const std::span given = std::span(trees_.votes).subspan(node.first, node.count);
    // A random forest's leaf lists every class, and most with zero. Beside a vote that is higher,
    // those bear neither on a sum nor on which is highest.
    const bool drops_zeros =
        forest_.fold == Fold::Sum && are_votes_positive_ &&
        std::ranges::any_of(given, [](const auto& vote) { return vote.weight > 0; });
    auto& votes = forest_.votes;
    const size_t first = votes.size();
    for (const auto& [target, weight] : given) {
      if (weight != 0 || !drops_zeros) votes.push_back({static_cast<T>(weight) + T{0}, target, 0});
    }
    const T abstention = forest_.fold == Fold::Sum ? -T{0} : std::numeric_limits<T>::quiet_NaN();
    if (votes.size() == first) votes.push_back({abstention, 0, 0});
    votes.back().is_last = 1;
    return {{static_cast<Key>(first), kLastKey, 0, 0}, 0};
  }

  Subtree split(uint32_t column, Key low, Key high, const Subtree& inside, const Subtree& outside) {
    const uint32_t next = place(inside.test);
    place(outside.test);
    return {{low, high - low, column, next}, 1 + std::max(inside.depth, outside.depth)};
  }

  Subtree branch(const Trees::Node& node, const Subtree& yes, const Subtree& no) {
    const auto column = static_cast<uint32_t>(
        std::ranges::lower_bound(forest_.features, node.feature) - forest_.features.begin());
    const double limit = node.threshold;
    if (node.mode == Trees::NotEqual) return among(column, keys_of({&limit, 1}), no, yes);
    if (node.mode == Trees::Equal || node.mode == Trees::Member || std::isnan(limit)) {
      std::vector<Key> keys = keys_of(
          node.mode == Trees::Member ? std::span(trees_.members).subspan(node.first, node.count)
                                     : std::span(&limit, 1));
      if (node.nan_is_true) keys.insert(keys.begin(), kNan);
      return among(column, keys, yes, no);
    }
    // The last key on the lower side. The limit may lie between two numbers of T.
    const T rounded = static_cast<T>(limit);
    const bool limit_is_lower = node.mode == Trees::LessEqual || node.mode == Trees::Greater;
    const Key last =
        Forest<T>::key_of(rounded) - (limit_is_lower ? rounded > limit : rounded >= limit);
    if (node.mode == Trees::LessEqual || node.mode == Trees::Less) {
      return split(column, node.nan_is_true ? kNan : kNan + 1, last, yes, no);
    }
    return split(column, last + 1, node.nan_is_true ? kNan : kLastKey, yes, no);
  }

  /// Ascending, of those numbers that a feature can equal.
  static std::vector<Key> keys_of(std::span<const double> numbers) {
    std::vector<Key> keys;
    for (const double number : numbers) {
      const T rounded = static_cast<T>(number);
      if (rounded == number) keys.push_back(Forest<T>::key_of(rounded));
    }
    std::ranges::sort(keys);
    keys.erase(std::ranges::unique(keys).begin(), keys.end());
    return keys;
  }

  /// A binary search.
  Subtree among(uint32_t column, std::span<const Key> keys, const Subtree& yes, const Subtree& no) {
    if (keys.empty()) return no;
    if (keys.size() == 1) return split(column, keys[0], keys[0], yes, no);
    const size_t half = keys.size() / 2;
    const Subtree lower = among(column, keys.first(half), yes, no);
    const Subtree upper = among(column, keys.subspan(half), yes, no);
    return split(column, kNan, keys[half - 1], lower, upper);
  }

  const Trees& trees_;
  Forest<T>& forest_;
  bool are_votes_positive_ = false;
};

}  // namespace

template <class T>
Forest<T>::Forest(const Trees& trees, Fold fold) : targets(trees.targets), fold(fold) {
  Layout<T>(trees, *this).fill();
}

template Forest<float>::Forest(const Trees&, Fold);
template Forest<double>::Forest(const Trees&, Fold);

}  // namespace sanderling::onnx::ml
