#pragma once

#include "onnx/context.h"

namespace sanderling::onnx {

void group_query_attention(Context& node);

}  // namespace sanderling::onnx
