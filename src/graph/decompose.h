#pragma once

#include "graph/graph.h"

namespace sanderling {

/// A composite written out in simpler ops, for a provider that lacks it. Null for any other op.
Value decompose(const Node& node);

/// The scores [batch, heads, s, t] of an Attention after each stage, in F32 or wider.
struct Scores {
  Value product, capped, biased, weights;
};
Scores scores_of(const op::Attention& attention, std::span<const Value> operands);
/// The sums of `v` by such weights: [batch, s, heads, dv].
Value weigh(Value weights, Value v);

}  // namespace sanderling
