#include <algorithm>

#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/window.h"

namespace sanderling::onnx {
namespace {

Value pool(Context& node, op::Pool::Kind kind, Value x) {
  x = channels_last(x);
  return channels_first(node.graph().add(read_pool(node, kind, x), {x}));
}

Value global(op::Reduce::Kind kind, Value x) {
  require(x.rank() >= 2, "it needs a batch axis and a channel axis");
  return reduce(kind, x, axis_range(2, x.rank()));
}

// The p-norm of each window, given a function that sums them.
Value lp(Context& node, const std::function<Value(Value)>& sum) {
  const double p = node.opset() < 2 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
  const Value x = apply(Opcode::Abs, widen(node[0]));
  const Value result = p == 2 ? apply(Opcode::Sqrt, sum(x * x))
                              : apply(Opcode::Pow, sum(apply(Opcode::Pow, x, p)), 1 / p);
  return cast(result, node[0].dtype());
}

Value lp_pool(Context& node) {
  return lp(node, [&](Value x) { return pool(node, op::Pool::Sum, x); });
}

Value global_lp_pool(Context& node) {
  return lp(node, [](Value x) { return global(op::Reduce::Sum, x); });
}

// Where in its plane, in row-major order, the first of each window's largest elements is.
Value places_of_maxima(Value x, Value maxima, const op::Window& window) {
  const int axes = x.rank() - 2;
  auto [place, inside] = tap_places(x.graph(), window, lengths_of(x, 2));
  place = merge_axes(place, axes);
  const Value candidates = gather(merge_axes(x, 2), place, 2);
  Value is_largest = equal(candidates, unsqueeze(maxima, -1));
  if (is_float(x.dtype())) is_largest = is_largest | apply(Opcode::IsNan, candidates);
  const Value places = select(is_largest & merge_axes(inside, axes), place, INT32_MAX);
  return squeeze(reduce(op::Reduce::Min, places, {-1}), -1);
}

Value to_column_major(Value place, const Shape& plane) {
  Value result = integer(place.graph(), DType::I32, 0);
  for (size_t axis = plane.size(); axis-- > 0;) {
    result = result * plane[axis] + apply(Opcode::Rem, place, plane[axis]);
    place = place / plane[axis];
  }
  return result;
}

void max_pool(Context& node) {
  const Value x = node[0];
  const Value maxima = pool(node, op::Pool::Max, x);
  node.give(0, maxima);
  if (!node.wants(1)) return;
  require_countable(x.size());
  const Shape plane = lengths_of(x, 2);
  Value place =
      places_of_maxima(x, maxima, read_pool(node, op::Pool::Max, channels_last(x)).window);
  if (node.flag("storage_order")) place = to_column_major(place, plane);
  const Value planes =
      reshape(iota(node.graph(), DType::I32, x.dim(0) * x.dim(1)), lengths_of(x, 0, 2));
  node.give(1, cast(along(planes, 0, x.rank()) * product(plane) + place, DType::I64));
}

Shape unpooled_shape(Context& node) {
  if (node.has(2)) return node.dims(2);
  const Value x = node[0];
  const auto [window, pad_after] = read_window(node, node.integers("kernel_shape"));
  require(std::ssize(window.size) == x.rank() - 2, "kernel_shape should have {} lengths",
          x.rank() - 2);
  Shape shape = lengths_of(x, 0, 2);
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    shape.push_back((x.dim(2 + axis) - 1) * window.stride[axis] + window.size[axis] -
                    window.pad[axis] - pad_after[axis]);
  }
  return shape;
}

Value max_unpool(Context& node) {
  const Shape shape = unpooled_shape(node);
  const Value zeros = filled(node.graph(), node[0].dtype(), {product(shape)}, 0);
  return reshape(node.graph().add(op::Scatter{op::Combine::Replace},
                                  {zeros, merge_axes(node[1], 0), merge_axes(node[0], 0)}),
                 shape);
}

constexpr Operator kRows[] = {
    {"AveragePool", 1, [](Context& node) { return pool(node, op::Pool::Mean, node[0]); }},
    {"GlobalAveragePool", 1, [](Context& node) { return global(op::Reduce::Mean, node[0]); }},
    {"GlobalLpPool", 1, global_lp_pool},
    {"GlobalMaxPool", 1, [](Context& node) { return global(op::Reduce::Max, node[0]); }},
    {"LpPool", 1, lp_pool},
    {"MaxPool", 1, max_pool, 2},
    {"MaxUnpool",
     {2, 3},
     max_unpool,
     1,
     "The indices count in `output_shape`, as MaxPool gives them."},
};

}  // namespace

extern const Family kPools{"Pools", "", kRows};

}  // namespace sanderling::onnx
