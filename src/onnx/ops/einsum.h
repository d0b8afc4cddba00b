#pragma once

#include <string_view>

#include "graph/build.h"

namespace sanderling::onnx {

/// As numpy.einsum, by matrix products from left to right.
Value einsum(std::string_view equation, std::span<const Value> operands);

}  // namespace sanderling::onnx
