#pragma once

#include "onnx/script.h"
#include "sanderling/custom_operator.h"

namespace sanderling::onnx {

/// For one model. Null if there are no operators.
CustomLowering lowering_of(std::span<const CustomOperator> operators);

}  // namespace sanderling::onnx
