// Reverse-mode gradients, as more core ops. They are taken before fusion, so that a training step
// is a graph like any other, and runs on every provider.
#pragma once

#include "graph/graph.h"

namespace sanderling::training {

/// The gradient of the sum of `loss` for each variable, which is an Input. What no variable leads
/// to gets no gradient, and needs no rule. Throws, naming the node, if anything else lacks one.
std::vector<Value> gradients(Value loss, std::span<const Value> variables);

}  // namespace sanderling::training
