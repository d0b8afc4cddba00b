// What the standard's normalisations share with ONNX Runtime's.
#pragma once

#include "graph/graph.h"

namespace sanderling::onnx {

/// In the shape of x, and in at least 32 bits if there is anything to add. y and z may be null.
Value wide_sum(Value x, Value y, Value z);

/// normalized * scale + bias, as `type`. They may be floats of any types, and only the result is
/// rounded to fewer than 32 bits. The bias may be null.
Value scale_and_shift(Value normalized, Value scale, Value bias, DType type);

}  // namespace sanderling::onnx
