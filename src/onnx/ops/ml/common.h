// What the operators of classical machine learning share.
#pragma once

#include "onnx/ops/common.h"

namespace sanderling::onnx::ml {

constexpr std::string_view kDomain = "ai.onnx.ml";

/// For what a node's attributes can get wrong.
template <class... Args>
void expect(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) vfail(ErrorCode::InvalidModel, format.str, fmt::make_format_args(args...));
}

Tensor vector_of(const std::vector<std::string>& strings);
template <class T>
Tensor vector_of(const std::vector<T>& numbers) {
  return Tensor::copy_of(numbers, {std::ssize(numbers)});
}
template <class T>
Value vector_of(Graph& graph, const std::vector<T>& elements) {
  return constant(graph, vector_of(elements));
}

/// The elements of a tensor attribute, as a vector.
Tensor tensor_attribute(const Attributes& node, std::string_view name);
/// Whichever of a list of strings and a list of integers the node has.
Tensor strings_or_integers(const Attributes& node, std::string_view strings,
                           std::string_view integers);

/// Input 0, which must hold numbers.
Value numbers_of(const Context& node);
/// The same as [rows, features]. A vector is one row.
Value rows_of(const Context& node);
/// A list of floats as [rows, features of `x`].
Value matrix_for(Value x, const Attributes& node, std::string_view name, int64_t rows);
/// x [n, f] times the transpose of `rows` [m, f].
Value dot_products(Value x, Value rows);
/// [n, m]. Its error grows with the lengths of the vectors, and not with their distance.
Value squared_distances(Value x, Value rows);

}  // namespace sanderling::onnx::ml
