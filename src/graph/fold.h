// Work that needs no kernel at run time. Graph::add tries this on every node.
#pragma once

#include "graph/graph.h"

namespace sanderling {

/// The op's results as constants or Literals, or nothing if a kernel has to compute them.
std::vector<Value> fold(Graph& graph, const Op& op, std::span<const Value> operands,
                        std::span<const TensorType> results);

}  // namespace sanderling
