// Work on CPU tensors between two stages.
#pragma once

#include "sanderling/tensor.h"

namespace sanderling::onnx {

/// Each throws if the value is of another kind.
const Tensor& as_tensor(const AnyValue& value);
std::vector<Tensor>& as_sequence(AnyValue& value);

/// The elements of a tensor of integers.
std::vector<int64_t> integers_of(const Tensor& tensor);
/// The elements of a tensor of any numbers.
std::vector<double> reals_of(const Tensor& tensor);
Tensor integer_vector(const std::vector<int64_t>& elements);

Tensor reshaped(const Tensor& tensor, std::vector<int64_t> shape);
/// The `run` elements from each of `starts` on along an axis, which must be in range.
Tensor take(const Tensor& tensor, int axis, std::span<const int64_t> starts, int64_t run = 1);
/// Along an axis that they have, or a `new_axis`. There must be at least one part.
Tensor concatenate(std::span<const Tensor> parts, int64_t axis, bool new_axis);

}  // namespace sanderling::onnx
