#pragma once

#include "passes/rewrite.h"

namespace sanderling {

/// A Conv or MatMul with constant weights, whose last axis is the result's, and its bias.
struct Projection {
  const Node* product = nullptr;
  Value bias;  // a constant vector, or null

  Value weights() const { return product->operands[1]; }
};

/// If `value` is a float constant that varies only along its last axis, a vector of `length`.
Value as_channel_vector(Value value, Dim length);

/// `product` is null unless `value` is a projection, and nothing else reads the product.
Projection match_projection(Value value, const Uses& uses);

}  // namespace sanderling
