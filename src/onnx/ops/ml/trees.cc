#include "onnx/ops/ml/trees.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "onnx/file/utf8.h"
#include "onnx/ops/host_tensors.h"
#include "onnx/ops/ml/common.h"

namespace sanderling::onnx::ml {
namespace {

using Integers = std::vector<int64_t>;

template <class T>
std::vector<T> counted(std::vector<T> list, std::string_view name, size_t count) {
  expect(list.size() == count, "{} should have {} entries, but has {}", name, count, list.size());
  return list;
}

Integers column(const Attributes& node, std::string_view name, size_t count) {
  return counted(node.integers(name), name, count);
}

uint32_t index_below(int64_t limit, int64_t index, std::string_view what) {
  expect(index >= 0 && index < limit, "{} has the index {}, which is not in [0, {})", what, index,
         limit);
  return static_cast<uint32_t>(index);
}

Trees with_targets(int64_t targets) {
  expect(targets > 0 && targets <= INT32_MAX, "it cannot have {} targets", targets);
  return {.targets = targets};
}

/// For nodes that have their modes.
void read_tests(const Attributes& node, const std::vector<double>& thresholds, Trees& trees) {
  const size_t count = trees.nodes.size();
  expect(thresholds.size() == count, "it has {} thresholds for {} nodes", thresholds.size(), count);
  const Integers features = column(node, "nodes_featureids", count);
  const Integers nan_is_true = node.integers("nodes_missing_value_tracks_true", count, 0);
  for (size_t i = 0; i < count; ++i) {
    Trees::Node& each = trees.nodes[i];
    if (each.mode == Trees::Leaf) continue;
    each.feature = index_below(INT32_MAX, features[i], "nodes_featureids");
    each.nan_is_true = nan_is_true[i] == 1;
    each.threshold = thresholds[i];
  }
}

/// Without recursion, as a tree may be as deep as the file is long.
void find_order(Trees& trees) {
  enum State : uint8_t { Unseen, OnPath, Done };
  std::vector<State> states(trees.nodes.size(), Unseen);
  std::vector<uint32_t> path;
  const auto enter = [&](uint32_t index) {
    expect(states[index] != OnPath, "its nodes form a cycle, through the one at position {}",
           index);
    if (states[index] == Done) return false;
    states[index] = OnPath;
    path.push_back(index);
    return true;
  };
  for (const uint32_t root : trees.roots) {
    for (enter(root); !path.empty();) {
      const Trees::Node& last = trees.nodes[path.back()];
      if (last.mode != Trees::Leaf && (enter(last.if_true) || enter(last.if_false))) continue;
      states[path.back()] = Done;
      trees.order.push_back(path.back());
      path.pop_back();
    }
  }
}

/// Each set but the last ends with a NaN.
void read_members(const Attributes& node, Trees& trees) {
  if (node.has("membership_values")) {
    trees.members = reals_of(tensor_attribute(node, "membership_values"));
  }
  size_t at = 0;
  for (Trees::Node& each : trees.nodes) {
    if (each.mode != Trees::Member) continue;
    expect(at < trees.members.size(), "membership_values has fewer sets than the nodes need");
    each.first = static_cast<uint32_t>(at);
    while (at < trees.members.size() && !std::isnan(trees.members[at++])) ++each.count;
  }
  expect(at == trees.members.size(), "membership_values has more sets than the nodes need");
}

/// Finds nodes by their tree's number and their own.
class Numbering {
 public:
  Numbering(const Attributes& node, size_t count)
      : trees_(column(node, "nodes_treeids", count)),
        numbers_(column(node, "nodes_nodeids", count)),
        sorted_(count) {
    std::iota(sorted_.begin(), sorted_.end(), 0);
    if (!std::ranges::is_sorted(sorted_, {}, key())) std::ranges::sort(sorted_, {}, key());
    const auto twin = std::ranges::adjacent_find(sorted_, {}, key());
    if (twin != sorted_.end()) {
      fail(ErrorCode::InvalidModel, "tree {} has two nodes {}", trees_[*twin], numbers_[*twin]);
    }
  }

  int64_t tree_of(size_t index) const { return trees_[index]; }

  /// Converters number a tree's nodes in a row, so one `nearby` tells where the others are.
  uint32_t find(int64_t tree, int64_t number, size_t nearby) const {
    const Key wanted{tree, number};
    const uint64_t guess =
        nearby + static_cast<uint64_t>(number) - static_cast<uint64_t>(numbers_[nearby]);
    if (guess < sorted_.size() && key()(guess) == wanted) return static_cast<uint32_t>(guess);
    const auto found = std::ranges::lower_bound(sorted_, wanted, {}, key());
    expect(found != sorted_.end() && key()(*found) == wanted, "tree {} has no node {}", tree,
           number);
    return *found;
  }

  /// The node that each tree lists first.
  std::vector<uint32_t> roots() const {
    std::vector<uint32_t> firsts;
    for (const uint32_t index : sorted_) {
      if (firsts.empty() || trees_[firsts.back()] != trees_[index]) firsts.push_back(index);
      firsts.back() = std::min(firsts.back(), index);
    }
    std::ranges::sort(firsts);
    return firsts;
  }

 private:
  using Key = std::pair<int64_t, int64_t>;
  struct KeyOf {
    const Numbering& of;
    Key operator()(size_t index) const { return {of.trees_[index], of.numbers_[index]}; }
  };
  KeyOf key() const { return {*this}; }

  Integers trees_, numbers_;
  std::vector<uint32_t> sorted_;
};

Trees::Mode mode_named(const std::string& name) {
  constexpr std::array<std::string_view, 6> kNames = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                      "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  if (name == "LEAF") return Trees::Leaf;
  const size_t mode = std::ranges::find(kNames, name) - kNames.begin();
  if (mode == kNames.size()) fail(ErrorCode::InvalidModel, "'{}' is no node's mode", as_text(name));
  return static_cast<Trees::Mode>(mode);
}

void read_votes(const Attributes& node, const std::string& prefix, const Numbering& numbering,
                Trees& trees) {
  const std::vector<double> weights = reals_or_tensor(node, prefix + "_weights");
  const std::string targets_name = prefix + "_ids";
  const Integers targets = column(node, targets_name, weights.size());
  const Integers tree_numbers = column(node, prefix + "_treeids", weights.size());
  const Integers node_numbers = column(node, prefix + "_nodeids", weights.size());
  std::vector<uint32_t> leaves(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    leaves[i] = numbering.find(tree_numbers[i], node_numbers[i], i > 0 ? leaves[i - 1] : 0);
    ++trees.nodes[leaves[i]].count;
  }
  uint32_t next = 0;
  for (Trees::Node& each : trees.nodes) {
    each.first = next;
    next += std::exchange(each.count, 0);
  }
  trees.votes.resize(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    Trees::Node& leaf = trees.nodes[leaves[i]];
    trees.votes[leaf.first + leaf.count++] = {index_below(trees.targets, targets[i], targets_name),
                                              weights[i]};
  }
}

}  // namespace

std::vector<double> reals_or_tensor(const Attributes& node, const std::string& name) {
  const std::vector<float> floats = node.reals(name);
  if (!node.has(name + "_as_tensor")) return {floats.begin(), floats.end()};
  expect(floats.empty(), "it has both {0} and {0}_as_tensor", name);
  return reals_of(tensor_attribute(node, name + "_as_tensor"));
}

Trees read_trees(const Attributes& node) {
  Trees trees = with_targets(node.integer("n_targets"));
  for (const int64_t mode : integers_of(tensor_attribute(node, "nodes_modes"))) {
    trees.nodes.push_back(
        {static_cast<Trees::Mode>(index_below(Trees::Leaf, mode, "nodes_modes"))});
  }
  read_tests(node, reals_of(tensor_attribute(node, "nodes_splits")), trees);
  read_members(node, trees);

  const auto branches = static_cast<uint32_t>(trees.nodes.size());
  const std::vector<double> weights = reals_of(tensor_attribute(node, "leaf_weights"));
  const Integers targets = column(node, "leaf_targetids", weights.size());
  for (uint32_t i = 0; i < weights.size(); ++i) {
    trees.nodes.push_back({.first = i, .count = 1});
    trees.votes.push_back({index_below(trees.targets, targets[i], "leaf_targetids"), weights[i]});
  }
  for (const bool side : {true, false}) {
    const char* name = side ? "nodes_truenodeids" : "nodes_falsenodeids";
    const Integers children = column(node, name, branches);
    const Integers is_leaf = column(node, side ? "nodes_trueleafs" : "nodes_falseleafs", branches);
    for (size_t i = 0; i < branches; ++i) {
      (side ? trees.nodes[i].if_true : trees.nodes[i].if_false) =
          is_leaf[i] ? branches + index_below(std::ssize(weights), children[i], name)
                     : index_below(branches, children[i], name);
    }
  }
  for (const int64_t root : node.integers("tree_roots")) {
    trees.roots.push_back(index_below(branches, root, "tree_roots"));
  }
  expect(!trees.roots.empty(), "it has no trees");
  find_order(trees);
  return trees;
}

Trees read_numbered_trees(const Attributes& node, const std::string& prefix, int64_t targets) {
  Trees trees = with_targets(targets);
  for (const std::string& mode : node.strings("nodes_modes")) {
    trees.nodes.push_back({mode_named(mode)});
  }
  const size_t count = trees.nodes.size();
  expect(count > 0, "it has no trees");
  read_tests(node, reals_or_tensor(node, "nodes_values"), trees);

  const Numbering numbering(node, count);
  const Integers if_true = column(node, "nodes_truenodeids", count);
  const Integers if_false = column(node, "nodes_falsenodeids", count);
  for (size_t i = 0; i < count; ++i) {
    if (trees.nodes[i].mode == Trees::Leaf) continue;
    trees.nodes[i].if_true = numbering.find(numbering.tree_of(i), if_true[i], i);
    trees.nodes[i].if_false = numbering.find(numbering.tree_of(i), if_false[i], i);
  }
  read_votes(node, prefix, numbering, trees);
  trees.roots = numbering.roots();
  find_order(trees);
  return trees;
}

}  // namespace sanderling::onnx::ml
