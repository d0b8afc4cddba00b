#pragma once

#include "graph/graph.h"

namespace sanderling {

/// The node's results, computed in F32 where its operands are narrower floats, and not cast back.
/// `to_f32` converts each such operand. None if there is no such operand, or the op cannot be
/// widened.
std::vector<Value> widened(const Node& node, const std::function<Value(Value)>& to_f32);

/// `x` in F32: what it was rounded from, if it is a cast of F32 to 16 bits.
Value unrounded(Value x);

/// Casts each value to the type of the node's result.
std::vector<Value> narrowed(std::vector<Value> values, const Node& node);

}  // namespace sanderling
