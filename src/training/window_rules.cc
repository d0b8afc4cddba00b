// The gradients of convolutions are convolutions, and so get their kernels.
#include <algorithm>

#include "training/backward.h"

namespace sanderling::training {
namespace {

Shape spatial_lengths(Value x) { return {x.shape().begin() + 1, x.shape().end() - 1}; }

Shape between(Dim first, Shape middle, Dim last) {
  middle.insert(middle.begin(), first);
  middle.push_back(last);
  return middle;
}

/// The same window, for an op that leads back to `x`.
op::Window back_to(Value x, op::Window window) {
  window.output = spatial_lengths(x);
  return window;
}

/// Weights that lead from each group's outputs to its inputs.
Value reversed(Value w, int64_t groups) {
  Shape shape = w.shape();
  const Dim inputs = w.dim(-2);
  const Dim outputs = floor_div(w.dim(-1), groups);
  const Dim taps = product(std::span(shape).first(shape.size() - 2));
  shape.end()[-2] = outputs;
  shape.back() = inputs * groups;
  return reshape(swap_axes(reshape(w, {taps, inputs, groups, outputs}), 1, 3), shape);
}

Value input_gradient(op::Window window, int64_t groups, Value weights, Value dy) {
  if (!std::ranges::all_of(window.stride, [](int64_t step) { return step == 1; })) {
    return dy.graph().add(op::ConvTranspose{window, groups}, {dy, weights});
  }
  for (int axis = 0; axis < std::ssize(window.size); ++axis) {
    weights = flip(weights, axis);
    window.pad[axis] = (window.size[axis] - 1) * window.dilation[axis] - window.pad[axis];
  }
  return dy.graph().add(op::Conv{window, groups}, {dy, weights});
}

/// Slides dy over x as a filter, with the batch and the channels in each other's place.
Value weight_gradient(const op::Window& window, int64_t groups, Value x, Value dy) {
  const Shape lengths = spatial_lengths(x);
  const Dim inputs = floor_div(x.dim(-1), groups);
  const Value split = reshape(x, {x.dim(0), product(lengths), groups, inputs});
  const Value images = reshape(swap_axes(split, 0, 3), between(inputs, lengths, groups * x.dim(0)));
  op::Window sliding{{}, window.dilation, window.stride, window.pad, to_shape(window.size)};
  for (const Dim length : spatial_lengths(dy)) sliding.size.push_back(pin(length));
  return move_axis(x.graph().add(op::Conv{sliding, groups}, {images, move_axis(dy, 0, -2)}), 0, -2);
}

Value gradient_of_sums(const op::Pool& pool, Value x, Value dy) {
  Graph& graph = x.graph();
  const auto ones = [&](const Shape& shape) { return broadcast(real(graph, x.dtype(), 1), shape); };
  if (pool.kind == op::Pool::Mean) {
    const Value plane = ones(between(1, spatial_lengths(x), 1));
    dy = dy * (graph.add(pool, {plane}) / graph.add(op::Pool{op::Pool::Sum, pool.window}, {plane}));
  }
  Shape filter = to_shape(pool.window.size);
  filter.insert(filter.end(), {1, x.dim(-1)});
  return input_gradient(back_to(x, pool.window), pin(x.dim(-1)), ones(filter), dy);
}

/// Each result's gradient goes to the first of its window's largest elements.
Value gradient_of_maxima(const op::Window& window, Value x, Value y, Value dy) {
  Graph& graph = x.graph();
  const int axes = x.rank() - 2;
  // These have the axes [batch, (output, tap)..., channels].
  const auto along = [&](Value values, int axis) {
    Shape shape(2 * axes + 2, 1);
    std::ranges::copy(values.shape(), shape.begin() + axis);
    return reshape(values, shape);
  };
  Value candidates = x;
  Value places = along(iota(graph, DType::I32, x.dim(0)), 0);
  Value inside = real(graph, DType::Bool, 1);
  std::vector<int64_t> tap_axes;
  for (int i = 0; i < axes; ++i) {
    const int axis = 2 * i + 1;
    const Dim length = x.dim(i + 1);
    const Value starts =
        iota(graph, DType::I32, window.output[i]) * window.stride[i] - window.pad[i];
    const Value taps =
        unsqueeze(starts, 1) + iota(graph, DType::I32, window.size[i]) * window.dilation[i];
    const Value nearest = minimum(maximum(taps, 0), length - 1);
    candidates = gather(candidates, nearest, axis);
    places = places * length + along(nearest, axis);
    inside = inside & along(equal(taps, nearest), axis);
    y = unsqueeze(y, axis + 1);
    tap_axes.push_back(axis + 1);
  }
  places = places * x.dim(-1) + iota(graph, DType::I32, x.dim(-1));
  const Value winners = select(inside & equal(candidates, y), places, x.size() - 1);
  return reshape(ungather(dy, reduce(op::Reduce::Min, winners, tap_axes), 0, {x.size()}),
                 x.shape());
}

}  // namespace

void differentiate(const op::Conv& conv, const Backward& back) {
  const auto& [window, groups] = conv;
  back.give(0, [&] {
    return input_gradient(back_to(back.x(), window), groups, reversed(back.x(1), groups), back.dy);
  });
  back.give(1, [&] { return weight_gradient(window, groups, back.x(), back.dy); });
}

void differentiate(const op::ConvTranspose& conv, const Backward& back) {
  const auto& [window, groups] = conv;
  back.give(0, [&] {
    return back.graph().add(op::Conv{back_to(back.x(), window), groups},
                            {back.dy, reversed(back.x(1), groups)});
  });
  back.give(1,
            [&] { return reversed(weight_gradient(window, groups, back.dy, back.x()), groups); });
}

void differentiate(const op::Pool& pool, const Backward& back) {
  back.give(0, [&] {
    return pool.kind == op::Pool::Max ? gradient_of_maxima(pool.window, back.x(), back.y(), back.dy)
                                      : gradient_of_sums(pool, back.x(), back.dy);
  });
}

}  // namespace sanderling::training
