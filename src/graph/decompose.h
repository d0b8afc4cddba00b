#pragma once

#include "graph/graph.h"

namespace sanderling {

/// A composite written out in simpler ops, for a provider that lacks it. Null for any other op.
Value decompose(const Node& node);

}  // namespace sanderling
