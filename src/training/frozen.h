// Frozen weights, held once and as they are stored.
#pragma once

#include "graph/graph.h"

namespace sanderling::training {

/// To be called before gradients are taken. Finds the weights that are quantised by blocks, and
/// cuts into columns those that no device could bind as F32.
void settle_weights(Graph& graph);

/// Left to themselves, the weights of a product that a gradient passes through are folded and
/// packed twice, once for each direction, and widened or dequantised for it. After this, each
/// product of something that varies with `learners` makes its form of the weights just before it
/// runs, from the one copy that all share.
void hold_weights_once(Graph& graph, std::span<const Value> learners);

}  // namespace sanderling::training
