#include "training/gradients/backward.h"

namespace sanderling::training {
namespace {

std::vector<int64_t> axes_that_differ(const Shape& a, const Shape& b) {
  std::vector<int64_t> axes;
  for (int axis = 0; axis < std::ssize(a); ++axis) {
    if (a[axis] != b[axis]) axes.push_back(axis);
  }
  return axes;
}

/// Where each place along a padded axis reads from.
Value sources_of(op::Pad::Mode mode, Value places, Dim length) {
  if (mode == op::Pad::Edge) return minimum(maximum(places, 0), length - 1);
  const Dim period = mode == op::Pad::Reflect ? max(2 * length - 2, 1) : length;
  const Value phase = apply(Opcode::Rem, apply(Opcode::Rem, places, period) + period, period);
  return select(less(phase, length), phase, period - phase);
}

}  // namespace

Value ungather(Value parts, Value indices, int axis, const Shape& shape) {
  Graph& graph = parts.graph();
  const Dim outer = product(std::span(shape).first(axis));
  const Dim inner = product(std::span(shape).subspan(axis + 1));
  const Value updates = swap_axes(reshape(parts, {outer, indices.size(), inner}), 0, 1);
  const Value sums = graph.add(op::Scatter{op::Combine::Sum},
                               {zeros(graph, parts.dtype(), {shape[axis], outer, inner}),
                                reshape(indices, {indices.size()}), updates});
  return reshape(swap_axes(sums, 0, 1), shape);
}

void differentiate(const op::Reshape& /*view*/, const Backward& back) {
  back.give(0, [&] { return reshape(back.dy, back.x().shape()); });
}

void differentiate(const op::Permute& view, const Backward& back) {
  back.give(0, [&] { return permute(back.dy, inverse(view.order)); });
}

void differentiate(const op::Slice& view, const Backward& back) {
  if (view.step == 1) return back.tape.add_part(back.x(), view.axis, view.start, back.dy);
  back.give(0, [&] {
    const Value places = iota(back.graph(), DType::I32, view.length) * view.step + view.start;
    return ungather(back.dy, places, view.axis, back.x().shape());
  });
}

void differentiate(const op::Broadcast& view, const Backward& back) {
  back.give(0, [&] {
    return reduce(op::Reduce::Sum, back.dy, axes_that_differ(back.x().shape(), view.shape));
  });
}

void differentiate(const op::Concat& join, const Backward& back) {
  Dim start = 0;
  for (int i = 0; i < std::ssize(back.node.operands); ++i) {
    const Dim length = back.x(i).dim(join.axis);
    back.give(i, [&] { return slice(back.dy, join.axis, start, length); });
    start = start + length;
  }
}

void differentiate(const op::Pad& padding, const Backward& back) {
  const Value x = back.x();
  const std::vector<int64_t> axes = axes_that_differ(x.shape(), back.y().shape());
  if (padding.mode != op::Pad::Fill) {
    Value gathered = x;
    for (const int64_t axis : axes) {
      const Value places =
          iota(back.graph(), DType::I32, back.y().dim(axis)) - padding.before[axis];
      gathered = gather(gathered, sources_of(padding.mode, places, x.dim(axis)), axis);
    }
    return back.tape.add(gathered, back.dy);
  }
  Value inside = back.dy;
  for (const int64_t axis : axes) inside = slice(inside, axis, padding.before[axis], x.dim(axis));
  back.give(0, [&] { return inside; });
  back.give(1, [&] {
    const Value outside = back.dy - pad(inside, op::Pad::Fill, padding.before, padding.after);
    return reshape(reduce(op::Reduce::Sum, reshape(outside, {outside.size()}), {0}), {});
  });
}

void differentiate(const op::Gather& gathering, const Backward& back) {
  back.give(0, [&] { return ungather(back.dy, back.x(1), gathering.axis, back.x().shape()); });
}

void differentiate(const op::Scatter& scatter, const Backward& back) {
  if (scatter.combine != op::Combine::Sum && scatter.combine != op::Combine::Replace) back.refuse();
  back.give(0, [&] {
    if (scatter.combine == op::Combine::Sum) return back.dy;
    return back.graph().add(
        scatter, {back.dy, back.x(1), zeros(back.graph(), back.dy.dtype(), back.x(2).shape())});
  });
  back.give(2, [&] { return gather(back.dy, back.x(1), 0); });
}

void differentiate(const op::TopK& top, const Backward& back) {
  back.give(0, [&] {
    const Shape shape = move_axis(back.x(), top.axis, -1).shape();
    const Dim rows = product(std::span(shape).first(shape.size() - 1));
    const auto as_rows = [&](Value x) {
      return reshape(move_axis(x, top.axis, -1), {rows, top.k});
    };
    const Value starts = unsqueeze(iota(back.graph(), DType::I64, rows), 1) * shape.back();
    const Value flat =
        ungather(as_rows(back.dy), starts + as_rows(back.node.result(1)), 0, {product(shape)});
    return move_axis(reshape(flat, shape), -1, top.axis);
  });
}

}  // namespace sanderling::training
