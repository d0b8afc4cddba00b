// Operators that make a tensor out of nothing, or out of a few numbers.
#include <cmath>

#include "onnx/assembler.h"
#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

template <class T>
Tensor vector_of(const std::vector<T>& elements) {
  return Tensor::copy_of(elements, {std::ssize(elements)});
}

Tensor listed_value(const Attributes& node) {
  if (node.has("value_float")) return Tensor::copy_of(std::vector{node.real("value_float")}, {});
  if (node.has("value_int")) return Tensor::copy_of(std::vector{node.integer("value_int")}, {});
  if (node.has("value_string")) return {std::vector{node.string("value_string")}, {}};
  if (node.has("value_floats")) return vector_of(node.reals("value_floats"));
  if (node.has("value_ints")) return vector_of(node.integers("value_ints"));
  if (!node.has("value_strings")) fail(ErrorCode::InvalidModel, "it has no value");
  const std::vector<std::string> strings = node.strings("value_strings");
  return {strings, {std::ssize(strings)}};
}

void name_constant(Expansion& node) {
  const char* name = node.has("value") ? "value" : "sparse_value";
  node.outputs = {node.has(name) ? node.constant(node.tensor(name))
                                 : node.constant(listed_value(node))};
}

Value constant_of_shape(Context& node) {
  Graph& graph = node.graph();
  if (!node.has("value")) return filled(graph, DType::F32, node.dims(0), 0);
  return broadcast(reshape(constant(graph, node.tensor("value")), {}), node.dims(0));
}

Value eye_like(Context& node) {
  const Value x = node.input(0, 2);
  Graph& graph = node.graph();
  const Value diagonal = positions(graph, x.dim(1), 1, 2) - positions(graph, x.dim(0), 0, 2);
  const Dim k = max(min(node.integer("k", 0), INT32_MAX), INT32_MIN);
  return cast(equal(diagonal, k), node.dtype("dtype", x.dtype()));
}

int64_t float_range_length(int64_t /*id*/, Scalar start, Scalar limit, Scalar step) {
  const double length = std::ceil((to_real(limit) - to_real(start)) / to_real(step));
  return length > 0 ? cast_scalar(from_real(length), DType::F64, DType::I64) : 0;
}

Value range(Context& node) {
  Graph& graph = node.graph();
  const DType type = node[0].dtype();
  std::array<Dim, 3> bounds;
  for (int i = 0; i < 3; ++i) {
    require(node.scalar(i).dtype() == type, "the inputs differ in type");
    bounds[i] = node.elements(i)[0];
  }
  const auto [start, limit, step] = bounds;
  require(!decide_equal(step, 0), "the step is zero");
  const Dim length = is_float(type) ? opaque(float_range_length, 0, bounds)
                                    : max(ceil_div(limit - start, step), 0);
  const Value factor = widen(literal(graph, type, {}, {step}));
  const Value offset = widen(literal(graph, type, {}, {start}));
  return cast(iota(graph, factor.dtype(), length) * factor + offset, type);
}

constexpr Operator kRows[] = {
    {"Constant", 0, name_constant},
    {"ConstantOfShape", 1, constant_of_shape},
    {"EyeLike", 1, eye_like},
    {"Range", 3, range},
};

}  // namespace

extern const Family kGenerators{"Constants and ranges", "", kRows};

}  // namespace sanderling::onnx
