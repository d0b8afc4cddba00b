#pragma once

#include "graph/graph.h"

namespace sanderling {

/// A composite's results written out in simpler ops, for a provider that lacks it. None for any
/// other op.
std::vector<Value> decompose(const Node& node);

/// The scores [batch, heads, s, t] of an Attention after each stage, in F32 or wider.
struct Scores {
  Value product, capped, biased, weights;
};
Scores scores_of(const op::Attention& attention, std::span<const Value> operands);
/// The keys or the values, with zeros past the ends of ragged rows.
Value filled_part(const op::Attention& attention, std::span<const Value> operands, int operand);
/// The sums of `v` by such weights: [batch, s, heads, dv].
Value weigh(Value weights, Value v);

}  // namespace sanderling
