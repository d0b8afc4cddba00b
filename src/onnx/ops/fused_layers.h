#pragma once

#include "onnx/context.h"

namespace sanderling::onnx {

/// NhwcConv, whose weights have their channels last too.
Value channels_last_conv(Context& node);
/// Adds input 3 to a convolution's result, and applies the node's activation.
Value finish_fused_conv(Context& node, Value y);

}  // namespace sanderling::onnx
