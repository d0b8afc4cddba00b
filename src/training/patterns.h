// Finds weights by what their user calls them.
#pragma once

#include <set>

#include "training/provenance.h"

namespace sanderling::training {

/// The weights that the patterns pick. A weight goes by its name, by those of the parameters that
/// it was folded from, and by those of the nodes that read it and of the modules around them.
/// Throws, with the nearest names, if a pattern picks none.
std::set<std::string> matching(std::span<const std::string> patterns,
                               const std::set<std::string>& weights, const GraphDef& graph,
                               const Provenance& provenance);

}  // namespace sanderling::training
