// What each core op means, written to be plainly right rather than fast. It computes in double and
// int64, rounds each node's result once, and shares no arithmetic with any provider.
#pragma once

#include "graph/graph.h"

namespace sanderling::test {

/// The outputs of a graph, for the symbols' present values. `inputs` go by op::Input::index.
std::vector<Tensor> run_reference(const Graph& graph, std::span<const Tensor> inputs);

/// The same for the recipes of constants.
Evaluator reference_evaluator();

}  // namespace sanderling::test
