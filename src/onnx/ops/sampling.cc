// Operators that read an image at places that the data chooses.
#include "onnx/ops/common.h"
#include "onnx/ops/regions.h"
#include "onnx/ops/taps.h"
#include "onnx/ops/window.h"

namespace sanderling::onnx {
namespace {

using enum Opcode;

enum class Filter { Linear, Nearest, Cubic };

Taps taps_around(Value coordinate, Filter filter) {
  Graph& graph = coordinate.graph();
  const Value x = unsqueeze(coordinate, -1);
  if (filter == Filter::Nearest)
    return {to_index(apply(Round, x)), filled(graph, x.dtype(), {1}, 1)};
  const int width = filter == Filter::Linear ? 2 : 4;
  const Value position = apply(Floor, x) + (iota(graph, x.dtype(), width) - (width / 2 - 1));
  const Value d = apply(Abs, position - x);
  if (filter == Filter::Linear) return {to_index(position), 1 - d};
  constexpr double kA = -0.75;
  const Value near = (d * (kA + 2) - (kA + 3)) * d * d + 1;
  const Value far = (((d - 5) * d + 8) * d - 4) * kA;
  return {to_index(position), select(less_equal(d, 1), near, far)};
}

Value if_inside(Value index, Dim length) {
  return select(less_equal(0, index) & less(index, length), index, kOutside);
}

// Every pair of a tap so far and a tap along one more axis.
Taps combine(const Taps& outer, const Taps& inner, Dim length) {
  const Value index = nested_index(unsqueeze(outer.index, -1), unsqueeze(inner.index, -2), length);
  const Value weight =
      broadcast(unsqueeze(outer.weight, -1) * unsqueeze(inner.weight, -2), index.shape());
  return {merge_axes(index, index.rank() - 2), merge_axes(weight, index.rank() - 2)};
}

// One tap for each sample: the image that it reads.
Taps whole_images(Value image, DType type) {
  return {unsqueeze(image, -1), filled(image.graph(), type, {1}, 1)};
}

// ---- GridSample

Value reflected(Value index, Dim length, bool align_corners) {
  const Dim period = align_corners ? max(2 * length - 2, 1) : 2 * length;
  const Value rest = apply(Rem, index, period);
  const Value phase = select(less(rest, 0), rest + period, rest);
  return select(less(phase, length), phase, (align_corners ? period : period - 1) - phase);
}

Value grid_sample(Context& node) {
  enum { kZeros, kBorder, kReflection };
  constexpr std::array kFilters = {Filter::Linear, Filter::Linear, Filter::Nearest, Filter::Cubic,
                                   Filter::Cubic};
  const Filter filter =
      kFilters[node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})];
  const int padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool align_corners = node.flag("align_corners");
  const Value x = node[0];
  const Value grid = to_float(node.input(1, x.rank()));
  const int axes = x.rank() - 2;
  require(axes > 0 && decide_equal(grid.dim(-1), axes) && decide_equal(grid.dim(0), x.dim(0)),
          "the grid should have the input's batch, and a coordinate for each spatial axis");
  require(padding == kZeros || decide_less(0, product(lengths_of(x, 2))),
          "an empty image has no pixels to pad it with");

  Taps taps = whole_images(positions(node.graph(), x.dim(0), 0, axes + 1), grid.dtype());
  for (int axis = 0; axis < axes; ++axis) {
    const Dim length = x.dim(2 + axis);
    const Value unit = pick(grid, -1, axes - 1 - axis) + 1;  // a grid lists the last axis first
    const Value at = align_corners ? unit / 2 * (length - 1) : (unit * length - 1) / 2;
    // Further out, neighbouring taps would be one and the same float.
    Taps next = taps_around(clamp(at, -0x1p23, 0x1p23), filter);
    if (padding == kZeros) next.index = if_inside(next.index, length);
    if (padding == kBorder) next.index = clamp(next.index, 0, length - 1);
    if (padding == kReflection) next.index = reflected(next.index, length, align_corners);
    taps = combine(taps, next, length);
  }
  return cast(channels_first(weighted_sum(is_float(x.dtype()) ? x : to_float(x), taps)), x.dtype());
}

Value affine_grid(Context& node) {
  const Value theta = widen(node.input(0, 3));
  const Shape size = node.dims(1);
  const int axes = static_cast<int>(size.size()) - 2;
  require(axes > 0 && decide_equal(theta.dim(1), axes) && decide_equal(theta.dim(2), axes + 1),
          "theta should be [batch, n, n + 1] for a size with n spatial axes");
  const auto column = [&](int index) {
    return reshape(pick(theta, 2, index), join({{theta.dim(0)}, Shape(axes, 1), {axes}}));
  };
  Value grid = filled(node.graph(), theta.dtype(), {}, 0);
  for (int i = 0; i < axes; ++i) {
    const int axis = axes - i;  // the last one first
    const Dim length = size[1 + axis];
    const Value at = cast(positions(node.graph(), length, axis, axes + 2), theta.dtype());
    const Value unit =
        node.flag("align_corners") ? at * 2 / max(length - 1, 1) - 1 : (at * 2 + 1) / length - 1;
    grid = grid + column(i) * unit;
  }
  return cast(grid + column(axes), node[0].dtype());
}

// ---- DeformConv

Value deformable_convolution(Context& node) {
  Graph& graph = node.graph();
  const Value x = node[0];
  const op::Conv conv = read_conv(node, channels_last(x), node[1]);
  const op::Window& window = conv.window;
  const int axes = x.rank() - 2;
  const Dim batch = x.dim(0);
  const Dim groups = node.integer("offset_group", 1);
  require(groups.value() > 0, "offset_group must be positive");
  const Dim places = product(window.output);
  const Dim taps = product(to_shape(window.size));

  // Samples are [batch, places, taps, groups].
  const auto per_sample = [&](int input, Dim width) {
    return permute(reshape(to_float(node[input]), {batch, groups, taps, width, places}),
                   {0, 4, 2, 1, 3});
  };
  const Value offsets = per_sample(2, axes);
  Taps all = whole_images(reshape(iota(graph, DType::I32, batch * groups), {batch, 1, 1, groups}),
                          offsets.dtype());
  if (node.has(4)) all.weight = per_sample(4, 1);
  for (int axis = 0; axis < axes; ++axis) {
    const Value regular =
        broadcast(tap_positions(graph, window, axis), join({window.output, to_shape(window.size)}));
    const Value at =
        cast(reshape(regular, {places, taps, 1}), offsets.dtype()) + pick(offsets, -1, axis);
    const Taps next = taps_around(at, Filter::Linear);
    const Dim length = x.dim(2 + axis);
    all = combine(all, {if_inside(next.index, length), next.weight}, length);
  }
  const Value images = merge_axes(split_axis(x, 1, {groups, floor_div(x.dim(1), groups)}), 0, 2);
  const Value columns = reshape(weighted_sum(images, all), {batch * places, taps, x.dim(1)});

  // What is left is a convolution whose window covers the taps of one place.
  const op::Conv over_taps{{{taps.value()}, {1}, {1}, {0}, {1}}, conv.groups};
  Value y = graph.add(over_taps, {columns, merge_axes(conv_weights(node[1]), 0, axes)});
  if (node.has(3)) y = y + broadcast(node.input(3, 1), {y.dim(-1)});
  return channels_first(reshape(y, join({{batch}, window.output, {y.dim(-1)}})));
}

constexpr Operator kRows[] = {
    {"AffineGrid", 2, affine_grid}, {"DeformConv", {3, 5}, deformable_convolution},
    {"GridSample", 2, grid_sample}, {"MaxRoiPool", 2, max_roi_pool},
    {"RoiAlign", 3, roi_align},
};

}  // namespace

extern const Family kSampling{"Sampling", "", kRows};

}  // namespace sanderling::onnx
