// Computes ops on small tensors whose elements are expressions, so that they need no kernel.
#pragma once

#include "graph/op.h"

namespace sanderling {

/// Shape arithmetic is done unasked on tensors of up to this many elements.
constexpr int64_t kMaxLiteralElements = 64;

/// Whether `compute_on_host` takes the op.
bool is_shape_arithmetic(const Op& op);

/// The elements of the op's result. Guards whatever decides which element goes where.
std::vector<Dim> compute_on_host(const Op& op, std::span<const op::Literal> operands,
                                 const TensorType& result);

std::vector<Dim> elements_of(const Tensor& tensor);
/// With the elements' present values.
Tensor tensor_of(const op::Literal& literal);

}  // namespace sanderling
