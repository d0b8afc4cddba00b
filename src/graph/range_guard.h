// A guard on what the inputs hold, where those on dimensions do not reach: the sums of an attention
// mask, for one. The host computes it before each run.
#pragma once

#include "graph/graph.h"

namespace sanderling {

class RangeGuard {
 public:
  /// The dense CPU tensor for an Input.
  using Inputs = std::function<Tensor(int index)>;

  /// Nothing, unless a few cheap steps on integers lead from the graph's leaves to `value`.
  static std::optional<RangeGuard> of(Value value, Dim low, Dim end);

  /// The numbers of the Inputs that it reads.
  std::vector<int> inputs() const;
  /// Whether every element is from `low` up to `end`, for the symbols' present values.
  bool is_within(const Inputs& inputs) const;
  bool operator==(const RangeGuard&) const = default;

 private:
  bool add(const Node& node, int depth);

  std::vector<const Node*> nodes_;  // each after its operands
  Dim low_, end_;
};

}  // namespace sanderling
