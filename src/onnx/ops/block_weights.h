// What the operators on packed weights share.
#pragma once

#include "graph/graph.h"

namespace sanderling::onnx {

/// `x` in a shape of the same size. `what` names it if it has another.
Value shaped(Value x, const Shape& shape, const char* what);
/// A U8 for each field along the last axis, the lowest first. A constant gives a constant.
Value unpack_weights(Value bytes, int bits);
/// The same for zero points, of which each row of `shape` starts on a new byte.
Value unpack_zero_points(Value bytes, int bits, Shape shape);

}  // namespace sanderling::onnx
