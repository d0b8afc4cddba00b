#pragma once

#include "graph/build.h"

namespace sanderling::onnx {

/// Consecutive parts of an axis, whose lengths must add up to all of it.
std::vector<Value> split(Value x, int64_t axis, std::span<const Dim> lengths);

}  // namespace sanderling::onnx
