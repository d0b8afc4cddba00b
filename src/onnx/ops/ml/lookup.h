// Finding keys in a list.
#pragma once

#include "onnx/ops/ml/common.h"

namespace sanderling::onnx::ml {

/// Which place counts for a key that is listed more than once.
enum class Repeated { First, Last };

/// The places of the distinct keys, in ascending order of the keys. NaN comes last.
std::vector<int64_t> sorted_places(const Tensor& keys, Repeated repeated);

/// The I32 place of each element of `x` among `keys`, or their count if it is not there. NaN finds
/// NaN. Strings are looked up on the CPU.
Value places_among(const Tensor& keys, Value x, Repeated repeated);

}  // namespace sanderling::onnx::ml
