#include "onnx/ops/ml/common.h"

#include "onnx/ops/host_tensors.h"

namespace sanderling::onnx::ml {

Tensor vector_of(const std::vector<std::string>& strings) {
  return {strings, {std::ssize(strings)}};
}

Tensor tensor_attribute(const Attributes& node, std::string_view name) {
  const Tensor& tensor = node.tensor(name)->resident;  // see prepare_extras
  if (!tensor)
    fail(ErrorCode::Unsupported, "the attribute '{}' should be on the node itself", name);
  return reshaped(tensor, {tensor.size()});
}

Tensor strings_or_integers(const Attributes& node, std::string_view strings,
                           std::string_view integers) {
  const std::vector<std::string> texts = node.strings(strings);
  const std::vector<int64_t> numbers = node.integers(integers);
  expect(texts.empty() != numbers.empty(), "it needs either {} or {}", strings, integers);
  return texts.empty() ? vector_of(numbers) : vector_of(texts);
}

Value numbers_of(const Context& node) {
  require(is_float(node[0].dtype()) || is_integer(node[0].dtype()), "the input should be numbers");
  return node[0];
}

Value rows_of(const Context& node) {
  const Value x = numbers_of(node);
  require(x.rank() == 1 || x.rank() == 2, "the input should be [features] or [rows, features]");
  return x.rank() == 1 ? unsqueeze(x, 0) : x;
}

Value matrix_for(Value x, const Attributes& node, std::string_view name, int64_t rows) {
  const std::vector<float> elements = node.reals(name);
  expect(rows > 0 && !elements.empty() && std::ssize(elements) % rows == 0,
         "{} has {} numbers, which do not make {} rows", name, elements.size(), rows);
  const int64_t features = std::ssize(elements) / rows;
  require(decide_equal(x.dim(1), features), "each row should have {} features", features);
  return constant(x.graph(), Tensor::copy_of(elements, {rows, features}));
}

Value dot_products(Value x, Value rows) { return matmul(x, swap_axes(rows, 0, 1)); }

Value squared_distances(Value x, Value rows) {
  const Value squares = reduce(op::Reduce::Sum, x * x, {1}) +
                        swap_axes(reduce(op::Reduce::Sum, rows * rows, {1}), 0, 1);
  return select(apply(Opcode::IsInf, squares), squares,
                maximum(squares - dot_products(x, rows) * 2, 0));
}

}  // namespace sanderling::onnx::ml
