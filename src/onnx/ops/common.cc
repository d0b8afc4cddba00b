#include "onnx/ops/common.h"

#include <algorithm>

namespace sanderling::onnx {

Value widen(Value x) {
  return is_float(x.dtype()) && bits_of(x.dtype()) < 32 ? cast(x, DType::F32) : x;
}

Value to_float(Value x) { return is_float(x.dtype()) ? widen(x) : cast(x, DType::F64); }

Value filled(Graph& graph, DType type, const Shape& shape, double value) {
  return broadcast(real(graph, type, value), shape);
}

Value shape_tensor(Graph& graph, std::vector<Dim> elements) {
  const Dim count = std::ssize(elements);
  return literal(graph, DType::I64, {count}, std::move(elements));
}

std::vector<int64_t> axis_range(int from, int to) {
  std::vector<int64_t> axes;
  for (int axis = from; axis < to; ++axis) axes.push_back(axis);
  return axes;
}

std::vector<int> distinct_axes(std::span<const int64_t> axes, int rank) {
  std::vector<int> result;
  for (const int64_t given : axes) {
    const int axis = normalize_axis(given, rank);
    require(std::ranges::count(result, axis) == 0, "axis {} is listed twice", axis);
    result.push_back(axis);
  }
  return result;
}

Shape lengths_of(Value x, int from, int to) {
  require(from <= x.rank(), "expected at least {} axes, but got {}", from, x.rank());
  return {x.shape().begin() + from, x.shape().begin() + std::clamp(to, from, x.rank())};
}

Shape join(std::initializer_list<Shape> parts) {
  Shape shape;
  for (const Shape& part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

Value merge_axes(Value x, int from, int to) {
  const Dim merged = product(lengths_of(x, from, to));
  return reshape(x,
                 join({lengths_of(x, 0, from), {merged}, lengths_of(x, std::min(to, x.rank()))}));
}

Value split_axis(Value x, int axis, const Shape& lengths) {
  return reshape(x, join({lengths_of(x, 0, axis), lengths, lengths_of(x, axis + 1)}));
}

Value pick(Value x, int64_t axis, Dim index) { return squeeze(slice(x, axis, index, 1), axis); }

Value stack(std::vector<Value> parts, int64_t axis) {
  for (Value& part : parts) part = unsqueeze(part, axis);
  return concat(std::move(parts), axis);
}

Value along(Value x, int axis, int rank) {
  require(axis + x.rank() <= rank, "a tensor of rank {} does not fit from axis {} of {}", x.rank(),
          axis, rank);
  return reshape(x, join({Shape(axis, 1), x.shape(), Shape(rank - axis - x.rank(), 1)}));
}

Value positions(Graph& graph, Dim length, int axis, int rank) {
  return along(iota(graph, DType::I32, length), axis, rank);
}

Value clamp(Value x, const Term& low, const Term& high) { return minimum(maximum(x, low), high); }

Value channels_last(Value x) { return move_axis(x, 1, -1); }
Value channels_first(Value x) { return move_axis(x, -1, 1); }

Value host(const char* name, std::vector<Value> operands, TensorType result,
           std::function<Tensor(std::span<const Tensor>)> function) {
  Graph& graph = operands[0].graph();
  auto callback = std::make_shared<const op::HostFunction>(
      [function = std::move(function)](std::span<const Tensor> tensors) {
        return std::vector{function(tensors)};
      });
  return graph.add(op::Host{name, {std::move(result)}, std::move(callback)}, std::move(operands));
}

Value as_standard(Context& node, std::string_view name) {
  return find_operator("", name)->lowering.return_output(node);
}

Value convert(Value x, DType type, bool saturate) {
  if (saturate && x.dtype() != type && is_float(type) && bits_of(type) <= 8) {
    x = clamp(to_float(x), to_real(lowest_of(type)), to_real(highest_of(type)));
  }
  return cast(x, type);
}

}  // namespace sanderling::onnx
