#include "graph/build.h"

#include <algorithm>
#include <numeric>

#include "base/buffer.h"
#include "graph/shape_arithmetic.h"

namespace sanderling {
namespace {

std::vector<int> identity_order(int rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<int> normalize_axes(const std::vector<int64_t>& axes, int rank) {
  std::vector<int> sorted;
  sorted.reserve(axes.size());
  for (const int64_t axis : axes) sorted.push_back(normalize_axis(axis, rank));
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  return sorted;
}

Shape with_rank(Shape shape, size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Value source_of(Value view) { return view.node->operands[0]; }

}  // namespace

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorCode::InvalidArgument, "axis {} is out of range for a tensor of rank {}", axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape shape = with_rank(a, b.size());
  const Shape other = with_rank(b, a.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dim& length = shape[axis];
    if (other[axis] == 1) continue;
    // Equality comes first: it is the weaker guard where both happen to be 1.
    if (length != 1 && decide_equal(length, other[axis])) continue;
    if (decide_equal(length, 1)) {
      length = other[axis];
    } else if (!decide_equal(other[axis], 1)) {
      fail(ErrorCode::InvalidArgument, "the shapes {} and {} do not broadcast",
           describe(values_of(a)), describe(values_of(b)));
    }
  }
  return shape;
}

Value constant(Graph& graph, const Constant* constant) {
  return graph.add(op::Const{constant}, {});
}

Value constant(Graph& graph, Tensor tensor) {
  return constant(graph, graph.constants.add(std::move(tensor)));
}

Value literal(Graph& graph, DType type, Shape shape, std::vector<Dim> elements) {
  for (Dim& length : shape) length = pin(length);
  if (element_count(values_of(shape)) != std::ssize(elements)) {
    fail(ErrorCode::InvalidArgument, "shape {} does not hold {} elements", describe(shape),
         elements.size());
  }
  op::Literal leaf{{type, std::move(shape)}, std::move(elements)};
  if (std::ranges::all_of(leaf.elements, &Dim::is_constant))
    return constant(graph, tensor_of(leaf));
  return graph.add(std::move(leaf), {});
}

Value real(Graph& graph, DType type, double value) {
  if (type == DType::String) fail(ErrorCode::InvalidArgument, "expected numbers, not strings");
  return literal(graph, type, {}, {cast_scalar(from_real(value), DType::F64, type)});
}

Value integer(Graph& graph, DType type, Dim value) {
  return cast(literal(graph, DType::I64, {}, {value}), type);
}

Value iota(Graph& graph, DType type, Dim length) {
  if (decide_less(INT32_MAX, length)) {
    fail(ErrorCode::Unsupported, "a range of {} elements is past the limit of 2^31",
         length.value());
  }
  return cast(graph.add(op::Iota{length}, {}), type);
}

std::optional<double> uniform_value(Value x) {
  x = without_views(x);
  const Constant* source = x.constant();
  if (!source || !source->resident || source->size() == 0 || x.dtype() == DType::String) {
    return std::nullopt;
  }
  const std::span bytes = source->resident.bytes();
  const size_t size = size_of(x.dtype());
  if (!std::ranges::equal(bytes.subspan(size), bytes.first(bytes.size() - size)))
    return std::nullopt;
  return to_real(cast_scalar(load_scalar(x.dtype(), bytes.data()), x.dtype(), DType::F64));
}

Value reshape(Value x, Shape shape) {
  if (x.shape() == shape) return x;
  if (x.as<op::Reshape>()) return reshape(source_of(x), std::move(shape));
  return x.graph().add(op::Reshape{std::move(shape)}, {x});
}

Value permute(Value x, std::vector<int> order) {
  if (order == identity_order(x.rank())) return x;
  const Value permuted = x.graph().add(op::Permute{order}, {x});
  if (const auto* first = x.as<op::Permute>()) {
    for (int& axis : order) axis = first->order[axis];
    return permute(source_of(x), std::move(order));
  }
  // Below a Broadcast it meets the small tensor, which may be a constant or another Permute.
  if (x.as<op::Broadcast>()) return broadcast(permute(source_of(x), order), permuted.shape());
  return permuted;
}

Value swap_axes(Value x, int64_t a, int64_t b) {
  std::vector<int> order = identity_order(x.rank());
  std::swap(order[normalize_axis(a, x.rank())], order[normalize_axis(b, x.rank())]);
  return permute(x, std::move(order));
}

Value move_axis(Value x, int64_t from, int64_t to) {
  std::vector<int> order = identity_order(x.rank());
  const int moved = normalize_axis(from, x.rank());
  const int place = normalize_axis(to, x.rank());
  order.erase(order.begin() + moved);
  order.insert(order.begin() + place, moved);
  return permute(x, std::move(order));
}

Value slice(Value x, int64_t axis, Dim start, Dim length, int64_t step) {
  if (length == 0 || length == 1) step = 1;
  if (start == 0 && step == 1 && length == x.dim(axis)) return x;
  return x.graph().add(op::Slice{normalize_axis(axis, x.rank()), start, length, step}, {x});
}

Value flip(Value x, int64_t axis) { return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

Value broadcast(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const auto repeat = [&](Value source) {
    source = reshape(source, with_rank(source.shape(), shape.size()));
    return source.shape() == shape ? source : x.graph().add(op::Broadcast{shape}, {source});
  };
  const Value repeated = repeat(x);  // checks the shapes, and may find them equal
  if (x.shape() == shape) return x;
  return x.as<op::Broadcast>() ? repeat(source_of(x)) : repeated;
}

Value without_broadcast(Value x) { return x.as<op::Broadcast>() ? source_of(x) : x; }

Value without_reshape(Value x) { return x.as<op::Reshape>() ? source_of(x) : x; }

Value without_views(Value x) {
  while (is_view(x.node->op)) x = source_of(x);
  return x;
}

Value squeeze(Value x, int64_t axis) {
  if (!decide_equal(x.dim(axis), 1)) {
    fail(ErrorCode::InvalidArgument, "axis {} of shape {} does not have length 1", axis,
         describe(values_of(x.shape())));
  }
  Shape shape = x.shape();
  shape.erase(shape.begin() + normalize_axis(axis, x.rank()));
  return reshape(x, std::move(shape));
}

Value unsqueeze(Value x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + normalize_axis(axis, x.rank() + 1), 1);
  return reshape(x, std::move(shape));
}

std::vector<int> inverse(const std::vector<int>& order) {
  std::vector<int> undo(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) undo[order[axis]] = axis;
  return undo;
}

Value concat(std::vector<Value> parts, int64_t axis) {
  if (parts.empty()) fail(ErrorCode::InvalidArgument, "there is nothing to concatenate");
  const op::Concat join{normalize_axis(axis, parts[0].rank())};
  const Value all = parts[0].graph().add(join, parts);
  std::erase_if(parts, [&](Value part) { return part.dim(axis) == 0; });
  if (parts.empty()) return all;
  return parts.size() == 1 ? parts[0] : all.graph().add(join, std::move(parts));
}

Value pad(Value x, op::Pad::Mode mode, Shape before, Shape after, Value fill) {
  if (std::ssize(before) != x.rank() || std::ssize(after) != x.rank()) {
    fail(ErrorCode::InvalidArgument, "a tensor of rank {} needs {} pads, not {}", x.rank(),
         2 * x.rank(), before.size() + after.size());
  }
  bool grows = false;
  // What is cut beyond the far end of the data comes out of the fill on that side.
  const auto settle = [&](Dim& cut, Dim& opposite, Dim length) {
    if (mode != op::Pad::Fill || !decide_less(cut, 0) || !decide_less(length + cut, 0)) return;
    opposite = opposite + length + cut;
    cut = -length;
  };
  for (int axis = 0; axis < x.rank(); ++axis) {
    settle(before[axis], after[axis], x.dim(axis));
    settle(after[axis], before[axis], x.dim(axis));
    const Dim cut_before = decide_less(before[axis], 0) ? -std::exchange(before[axis], 0) : 0;
    const Dim cut_after = decide_less(after[axis], 0) ? -std::exchange(after[axis], 0) : 0;
    x = slice(x, axis, cut_before, x.dim(axis) - cut_before - cut_after);
    grows = grows || before[axis] != 0 || after[axis] != 0;
  }
  if (!grows) return x;
  std::vector<Value> operands = {x};
  if (mode == op::Pad::Fill) {
    operands.push_back(fill ? reshape(fill, {}) : constant(x.graph(), Tensor(x.dtype(), {})));
  }
  return x.graph().add(op::Pad{mode, std::move(before), std::move(after)}, std::move(operands));
}

Value gather(Value x, Value indices, int64_t axis) {
  const int along = normalize_axis(axis, x.rank());
  const Value gathered = x.graph().add(op::Gather{along}, {x, indices});
  // One index that the host knows makes a view.
  const auto* symbolic = indices.as<op::Literal>();
  const Constant* fixed = indices.constant();
  if (!gathered.as<op::Gather>() || indices.size() != 1) return gathered;
  if (!symbolic && !(fixed && fixed->resident)) return gathered;
  Dim index = symbolic ? symbolic->elements[0] : elements_of(fixed->resident)[0];
  if (decide_less(index, 0)) index = index + x.dim(along);
  if (decide_less(index, 0) || !decide_less(index, x.dim(along))) return gathered;
  return reshape(slice(x, along, index, 1), gathered.shape());
}

Value reduce(op::Reduce::Kind kind, Value x, const std::vector<int64_t>& axes) {
  std::vector<int> sorted = normalize_axes(axes, x.rank());
  if (std::ranges::all_of(sorted, [&](int axis) { return x.dim(axis) == 1; })) return x;
  return x.graph().add(op::Reduce{kind, std::move(sorted)}, {x});
}

Value norm(Value x, const std::vector<int64_t>& axes, bool center, double epsilon) {
  return x.graph().add(op::Norm{normalize_axes(axes, x.rank()), center, epsilon}, {x});
}

Value softmax(Value x, int64_t axis, bool log) {
  return x.graph().add(op::Softmax{normalize_axis(axis, x.rank()), log}, {x});
}

Value matmul(Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail(ErrorCode::InvalidArgument, "a matrix product does not take scalars");
  }
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  const auto leading = [](Value x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
  const Shape batch = broadcast_shapes(leading(a), leading(b));
  const auto batched = [&](Value x) {
    Shape shape = batch;
    shape.insert(shape.end(), {x.dim(-2), x.dim(-1)});
    return broadcast(x, shape);
  };
  const bool shared = b.rank() == 2 || (b.constant() && product(leading(b)) == 1);
  return a.graph().add(op::MatMul{},
                       {batched(a), shared ? reshape(b, {b.dim(-2), b.dim(-1)}) : batched(b)});
}

}  // namespace sanderling
