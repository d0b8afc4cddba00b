#pragma once

#include "onnx/context.h"

namespace sanderling::onnx {

// For a call that rearranges. Each throws if the register holds a value of another kind.
Tensor& as_tensor(Register& contents);
Sequence& as_sequence(Register& contents);

// The operators that loops are built from.
void sequence_at(Context& node);
void sequence_length(Context& node);

}  // namespace sanderling::onnx
