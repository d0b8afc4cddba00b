// Which of an ordinary model's constants are its weights.
#pragma once

#include <set>

#include "training/editing.h"

namespace sanderling::training {

/// Makes initializers of float Constant nodes, and of Identity nodes that copy a weight which
/// others read too: PyTorch writes those for distinct parameters that happen to be equal. Returns
/// those that were Constant nodes.
std::set<std::string> expose_weights(GraphDef& graph);

/// The float initializers that have an axis, and are neither a setting of the node that reads them
/// nor a statistic. Those that were Constant nodes count only if there are no others.
std::set<std::string> all_trainable(const GraphDef& graph, const std::set<std::string>& from_nodes);

}  // namespace sanderling::training
