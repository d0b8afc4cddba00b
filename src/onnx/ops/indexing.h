#pragma once

#include "graph/build.h"

namespace sanderling::onnx {

/// Indices into an axis of `length` as I32, with negative ones counted from the end. One that is
/// out of range fails the run.
Value checked_indices(Value indices, Dim length);
/// Throws unless I32 can number that many elements.
void require_countable(Dim count);
/// Enough to halve `count` down to one. A count that varies shares a plan with many others.
int halvings_of(Dim count);
/// As GatherElements.
Value gather_elements(Value x, Value indices, int64_t axis);
/// As ScatterElements.
Value scatter_elements(Value x, Value indices, Value updates, int64_t axis, op::Combine combine);

}  // namespace sanderling::onnx
