// Decision trees as a node's attributes describe them, checked. Each function throws unless every
// index is in range and every path ends at a leaf.
#pragma once

#include "onnx/attributes.h"

namespace sanderling::onnx::ml {

struct Trees {
  /// Numbered as in TreeEnsemble, which has no Leaf.
  enum Mode : uint8_t { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual, Member, Leaf };
  /// Nodes can have several parents.
  struct Node {
    Mode mode = Leaf;
    bool nan_is_true = false;
    uint32_t feature = 0;
    uint32_t if_true = 0, if_false = 0;
    /// Its range of `members` or, for a leaf, of `votes`.
    uint32_t first = 0, count = 0;
    double threshold = 0;
  };
  struct Vote {
    uint32_t target;
    double weight;
  };

  std::vector<Node> nodes;
  std::vector<uint32_t> roots;
  /// The nodes that the roots lead to, each after its children.
  std::vector<uint32_t> order;
  std::vector<double> members;
  std::vector<Vote> votes;
  int64_t targets = 0;
};

/// Those of TreeEnsemble.
Trees read_trees(const Attributes& node);
/// Those of the older operators, whose votes are in attributes that start with `prefix`.
Trees read_numbered_trees(const Attributes& node, const std::string& prefix, int64_t targets);

/// The list of floats `name`, or the tensor that stands in for it.
std::vector<double> reals_or_tensor(const Attributes& node, const std::string& name);

}  // namespace sanderling::onnx::ml
