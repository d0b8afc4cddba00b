// The gradients of convolutions are convolutions, and so get their kernels.
#include <algorithm>
#include <cmath>

#include "training/gradients/backward.h"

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

/// For each result, the number of the first tap that holds it. The padding holds nothing.
Value winning_taps(const op::Window& window, Value x, Value y) {
  Shape before(x.rank());
  Shape after(x.rank());
  for (size_t i = 0; i < window.size.size(); ++i) {
    const Dim reach = (window.output[i] - 1) * window.stride[i] + window.size[i];
    before[i + 1] = window.pad[i];
    after[i + 1] = max(reach - window.pad[i] - x.dim(static_cast<int>(i) + 1), 0);
  }
  std::vector<Value> taps = {
      pad(x, op::Pad::Fill, before, after, real(x.graph(), x.dtype(), -INFINITY))};
  for (int i = 0; i < std::ssize(window.size); ++i) {
    std::vector<Value> more;
    for (const Value tap : taps) {
      for (int64_t at = 0; at < window.size[i]; ++at)
        more.push_back(slice(tap, i + 1, at, window.output[i], window.stride[i]));
    }
    taps = std::move(more);
  }
  Value winner = real(x.graph(), DType::F32, static_cast<double>(taps.size() - 1));
  for (int tap = static_cast<int>(taps.size()) - 2; tap >= 0; --tap)
    winner = select(equal(taps[tap], y), tap, winner);
  return broadcast(winner, y.shape());
}

/// The same as a Map, for small windows. Along an axis, place q * stride + r of the padded input is
/// tap r + j * stride of window q - j, for a few j.
Value gradient_of_maxima_by_phases(const op::Window& window, Value x, Value y, Value dy) {
  Graph& graph = x.graph();
  const int axes = x.rank() - 2;
  constexpr int kNoTap = -1000;  // so that a number that it is a digit of is negative
  // These have the axes [batch, (q, r)..., channels].
  struct Shifted {
    Value winner, dy, tap;
  };
  std::vector<Shifted> terms = {{winning_taps(window, x, y), dy, real(graph, DType::F32, 0)}};
  Shape phases = {x.dim(0)};
  Shape padded = {x.dim(0)};
  for (int i = 0; i < axes; ++i) {
    const int axis = 2 * i + 1;
    const int64_t stride = window.stride[i];
    const int64_t shifts = (window.size[i] + stride - 1) / stride;
    const Dim rows = ceil_div(x.dim(i + 1) + window.pad[i], stride);
    phases.insert(phases.end(), {rows, stride});
    padded.push_back(rows * stride);
    Shape along(2 * (axes - i), 1);
    along[0] = stride;
    const Value phase = reshape(iota(graph, DType::F32, stride), along);
    const auto shifted = [&](Value values, int64_t j) {
      Shape before(values.rank());
      Shape after(values.rank());
      before[axis] = shifts - 1;
      after[axis] = max(rows - window.output[i], 0);
      const Value all = pad(values, op::Pad::Fill, before, after);
      return unsqueeze(slice(all, axis, shifts - 1 - j, rows), axis + 1);
    };
    std::vector<Shifted> more;
    for (const Shifted& term : terms) {
      for (int64_t j = 0; j < shifts; ++j) {
        const Value tap =
            select(less(phase + j * stride, window.size[i]), phase + j * stride, kNoTap);
        more.push_back(
            {shifted(term.winner, j), shifted(term.dy, j), term.tap * window.size[i] + tap});
      }
    }
    terms = std::move(more);
  }
  phases.push_back(x.dim(-1));
  padded.push_back(x.dim(-1));

  Value dx = zeros(graph, dy.dtype(), phases);
  for (const Shifted& term : terms) dx = dx + select(equal(term.winner, term.tap), term.dy, 0);
  dx = reshape(dx, padded);
  for (int i = 0; i < axes; ++i) dx = slice(dx, i + 1, window.pad[i], x.dim(i + 1));
  return dx;
}

bool is_small(const op::Window& window) {
  constexpr int64_t kMostTaps = 9;
  return product(to_shape(window.size)).value() <= kMostTaps &&
         product(to_shape(window.dilation)) == 1 &&
         std::ranges::all_of(window.pad, [](Dim pad) { return decide_less_equal(0, pad); });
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
    if (pool.kind != op::Pool::Max) return gradient_of_sums(pool, back.x(), back.dy);
    const auto gradient = is_small(pool.window) ? gradient_of_maxima_by_phases : gradient_of_maxima;
    return gradient(pool.window, back.x(), back.y(), back.dy);
  });
}

}  // namespace sanderling::training
