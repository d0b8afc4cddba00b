#pragma once

#include "onnx/context.h"

namespace sanderling::onnx {

// The operators that loops are built from.
void sequence_at(Context& node);
void sequence_length(Context& node);

}  // namespace sanderling::onnx
