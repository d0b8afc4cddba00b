#pragma once

#include "passes/rewrite.h"

namespace sanderling {

/// A Conv, MatMul or BlockMatMul with constant weights, and its bias.
struct Projection {
  const Node* product = nullptr;
  Value bias;  // a constant vector, or null
};

/// The axis of a product's weights that becomes the last of its result.
inline int column_axis(const Node& product) { return product.as<op::BlockMatMul>() ? 0 : -1; }

/// How many terms each sum of a MatMul or a Conv has.
Dim depth_of(const Node& node);

/// If `value` is a float constant that varies only along its last axis, a vector of `length`.
Value as_channel_vector(Value value, Dim length);

/// `product` is null unless `value` is a projection, and nothing else reads the product.
Projection match_projection(Value value, const Uses& uses);

}  // namespace sanderling
