// Computing a part of a node's result from parts of its operands, before any fusion.
#pragma once

#include "graph/graph.h"

namespace sanderling {

/// A range along one axis.
struct Part {
  int axis;
  Dim start, length;
  bool operator==(const Part&) const = default;
};

constexpr int kWhole = -1;

/// For each operand the axis to cut, or kWhole, so that the parts give a part of the result's
/// `axis`. Nothing if the op mixes the elements along it.
using Cuts = std::optional<std::vector<int>>;
Cuts cuts_of(const Node& node, int axis);

/// That part of the node's result, from operands that are cut so.
Value compute_part(const Node& node, const Part& part, std::vector<Value> operands);

}  // namespace sanderling
