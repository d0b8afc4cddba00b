// Layers that carry a state of fixed size from one part of a sequence to the next. Each function
// serves both ONNX's operator and ONNX Runtime's.
#pragma once

#include "onnx/table.h"

namespace sanderling::onnx {

void causal_conv(Context& node);
void linear_attention(Context& node);
void gated_delta_net(Context& node);

}  // namespace sanderling::onnx
