// Operators that read an image at places that the data chooses. The image becomes rows of channels,
// and each result a weighted sum of a few rows, which is what op::Resize computes.
#include "onnx/assembler.h"
#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/window.h"

namespace sanderling::onnx {
namespace {

using enum Opcode;

// For each sample, along a last axis, the I32 positions that it reads and their weights.
struct Taps {
  Value index, weight;
};

enum class Filter { Linear, Nearest, Cubic };

Value to_index(Value whole) { return cast(clamp(whole, -1e9, 1e9), DType::I32); }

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

Taps zero_outside(const Taps& taps, Dim length) {
  const Value inside = less_equal(0, taps.index) & less(taps.index, length);
  return {taps.index, select(inside, taps.weight, 0)};
}

// Every pair of a tap so far and a tap along one more axis. Positions are clamped into that axis.
Taps combine(const Taps& outer, const Taps& inner, Dim length) {
  const Value index =
      unsqueeze(outer.index, -1) * length + unsqueeze(clamp(inner.index, 0, length - 1), -2);
  const Value weight =
      broadcast(unsqueeze(outer.weight, -1) * unsqueeze(inner.weight, -2), index.shape());
  return {merge_axes(index, index.rank() - 2), merge_axes(weight, index.rank() - 2)};
}

// One tap for each sample: the image that it reads.
Taps whole_images(Value image, DType type) {
  return {unsqueeze(image, -1), filled(image.graph(), type, {1}, 1)};
}

// [images, channels, spatial...] as [images * spatial..., channels].
Value as_rows(Value x) {
  const Value rows = merge_axes(channels_last(x), 0, x.rank() - 1);
  require_countable(rows.dim(0));
  return rows;
}

// The result has channels in place of the taps.
Value weighted_sum(Value rows, const Taps& taps) {
  const int samples = taps.index.rank() - 1;
  const Value sums =
      rows.graph().add(op::Resize{0}, {rows, merge_axes(taps.index, 0, samples),
                                       merge_axes(cast(taps.weight, DType::F32), 0, samples)});
  return split_axis(sums, 0, lengths_of(taps.index, 0, samples));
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

  Taps taps = whole_images(positions(node.graph(), x.dim(0), 0, axes + 1), grid.dtype());
  for (int axis = 0; axis < axes; ++axis) {
    const Dim length = x.dim(2 + axis);
    const Value unit = pick(grid, -1, axes - 1 - axis) + 1;  // a grid lists the last axis first
    const Value at = align_corners ? unit / 2 * (length - 1) : (unit * length - 1) / 2;
    // Further out, neighbouring taps would be one and the same float.
    Taps next = taps_around(clamp(at, -0x1p23, 0x1p23), filter);
    if (padding == kZeros) next = zero_outside(next, length);
    if (padding == kReflection) next.index = reflected(next.index, length, align_corners);
    taps = combine(taps, next, length);
  }
  const Value rows = as_rows(is_float(x.dtype()) ? x : to_float(x));
  return cast(channels_first(weighted_sum(rows, taps)), x.dtype());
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
    const Dim length = x.dim(2 + axis);
    all = combine(all, zero_outside(taps_around(at, Filter::Linear), length), length);
  }
  const Value images = merge_axes(split_axis(x, 1, {groups, floor_div(x.dim(1), groups)}), 0, 2);
  const Value columns =
      reshape(weighted_sum(as_rows(images), all), {batch * places, taps, x.dim(1)});

  // What is left is a convolution whose window covers the taps of one place.
  const op::Conv over_taps{{{taps.value()}, {1}, {1}, {0}, {1}}, conv.groups};
  Value y = graph.add(over_taps, {columns, merge_axes(conv_weights(node[1]), 0, axes)});
  if (node.has(3)) y = y + broadcast(node.input(3, 1), {y.dim(-1)});
  return channels_first(reshape(y, join({{batch}, window.output, {y.dim(-1)}})));
}

// ---- Regions of interest

// One spatial axis of each region, as [regions, 1, 1] to meet axes of bins and of samples.
struct Extent {
  Value start, size;
  int64_t bins;

  Value bin_size() const { return size / bins; }
  Value bin_numbers() const { return cast(positions(start.graph(), bins, 1, 3), start.dtype()); }
};

// Axis 0 is the height. A region is x1, y1, x2, y2, after anything else.
std::array<Value, 2> corners_of(Context& node, int axis) {
  const Value regions = to_float(node.input(1, 2)) * node.real("spatial_scale", 1);
  const auto corner = [&](int back) {
    return along(pick(regions, 1, regions.dim(1) - back), 0, 3);
  };
  return {corner(3 + axis), corner(1 + axis)};
}

// From [regions, bins, taps] for each axis to [regions, rows, columns, taps].
Taps combine_bins(Value x, Value images, const std::array<Taps, 2>& axes) {
  const Value image = along(checked_indices(images, x.dim(0)), 0, 3);
  Taps taps = whole_images(image, axes[0].weight.dtype());
  for (int axis = 0; axis < 2; ++axis) {
    const Taps spread{unsqueeze(axes[axis].index, 2 - axis),
                      unsqueeze(axes[axis].weight, 2 - axis)};
    taps = combine(taps, spread, x.dim(2 + axis));
  }
  return taps;
}

// How many samples a bin takes depends on the data. A first step finds the most along each axis,
// and hands them to the second as its last input.
void with_most_samples(Expansion& node, Value (*samples)(Context&, int axis),
                       Value (*lower)(Context&)) {
  std::vector<int> inputs = node.inputs;
  inputs.push_back(node.compute(node.inputs, 1, [samples](Context& step) {
    const Value both = concat({samples(step, 0), samples(step, 1)}, 2);
    const Value most = reduce(op::Reduce::Max, both, {0, 1});
    step.give(0, cast(clamp(most, 1, 1e9), DType::I32));
  })[0]);
  node.outputs = node.compute(inputs, 1, [lower](Context& step) { step.give(0, lower(step)); });
}

Extent aligned_extent(Context& node, int axis) {
  const bool shifted = node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == 0;
  const auto [start, end] = corners_of(node, axis);
  const int64_t bins = node.integer(axis == 0 ? "output_height" : "output_width", 1);
  return shifted ? Extent{start - 0.5, end - start, bins}
                 : Extent{start, maximum(end - start, 1), bins};
}

Value aligned_samples(Context& node, int axis) {
  const Value size = aligned_extent(node, axis).bin_size();
  const int64_t fixed = node.integer("sampling_ratio", 0);
  return fixed > 0 ? integer(node.graph(), size.dtype(), fixed) : apply(Ceil, size);
}

Value align_regions(Context& node) {
  const Value x = node.input(0, 4);
  require(decide_equal(node.input(1, 2).dim(1), 4), "a region should have 4 numbers");
  const bool averages = node.choice("mode", {"avg", "max"}) == 0;
  const int64_t fixed = node.integer("sampling_ratio", 0);
  const Shape most = fixed > 0 ? Shape{fixed, fixed} : node.dims(node.input_count() - 1);
  std::array<Taps, 2> axes;
  for (int axis = 0; axis < 2; ++axis) {
    const Extent extent = aligned_extent(node, axis);
    const Dim length = x.dim(2 + axis);
    const Value count = aligned_samples(node, axis);
    const Value number = iota(node.graph(), count.dtype(), most[axis]);
    // Samples past a region's count repeat its last, which cannot change a maximum.
    const Value within = (minimum(number, count - 1) + 0.5) * extent.bin_size() / maximum(count, 1);
    const Value at = extent.start + extent.bin_numbers() * extent.bin_size() + within;
    const Value used = less_equal(-1, at) & less_equal(at, length) & less(0, count);
    const Value share = averages ? select(less(number, count), 1 / maximum(count, 1), 0)
                                 : real(node.graph(), at.dtype(), 1);
    const Taps taps = taps_around(clamp(at, 0, length - 1), Filter::Linear);
    const Value weight = taps.weight * unsqueeze(select(used, share, 0), -1);
    axes[axis] = {merge_axes(taps.index, 2), merge_axes(weight, 2)};
  }
  const Taps taps = combine_bins(x, node.input(2, 1), axes);
  if (averages) return channels_first(weighted_sum(as_rows(x), taps));
  const Value terms =
      gather(as_rows(x), taps.index, 0) * unsqueeze(cast(taps.weight, x.dtype()), -1);
  return channels_first(squeeze(reduce(op::Reduce::Max, terms, {3}), 3));
}

void roi_align(Expansion& node) {
  if (node.integer("sampling_ratio", 0) <= 0) {
    return with_most_samples(node, aligned_samples, align_regions);
  }
  node.outputs =
      node.compute(node.inputs, 1, [](Context& step) { step.give(0, align_regions(step)); });
}

// Where each bin starts and ends, in whole pixels inside the image.
std::array<Value, 2> pooled_bounds(Context& node, int axis) {
  const auto rounded = [](Value x) { return apply(Sign, x) * apply(Floor, apply(Abs, x) + 0.5); };
  const auto [first, last] = corners_of(node, axis);
  const Extent extent{rounded(first), maximum(rounded(last) - rounded(first) + 1, 1),
                      node.integers("pooled_shape", 2, 1)[axis]};
  const auto bound = [&](Opcode round, Value bins) {
    return clamp(apply(round, bins * extent.bin_size()) + extent.start, 0, node[0].dim(2 + axis));
  };
  return {bound(Floor, extent.bin_numbers()), bound(Ceil, extent.bin_numbers() + 1)};
}

Value pooled_samples(Context& node, int axis) {
  const auto [start, end] = pooled_bounds(node, axis);
  return reduce(op::Reduce::Max, end - start, {1});
}

Value pool_regions(Context& node) {
  const Value x = node.input(0, 4);
  require(decide_equal(node.input(1, 2).dim(1), 5), "a region should have 5 numbers");
  const Shape most = node.dims(node.input_count() - 1);
  std::array<Taps, 2> axes;
  for (int axis = 0; axis < 2; ++axis) {
    const auto [start, end] = pooled_bounds(node, axis);
    const Value at = minimum(start + iota(node.graph(), start.dtype(), most[axis]), end - 1);
    axes[axis] = {to_index(at), cast(less(start, end), DType::F32)};
  }
  const Taps taps = combine_bins(x, cast(pick(node[1], 1, 0), DType::I32), axes);
  const Value filled_bin = unsqueeze(less(0, taps.weight), -1);
  const Value terms = select(filled_bin, gather(as_rows(x), taps.index, 0), 0);
  return channels_first(squeeze(reduce(op::Reduce::Max, terms, {3}), 3));
}

constexpr Operator kRows[] = {
    {"AffineGrid", 2, affine_grid},
    {"DeformConv", {3, 5}, deformable_convolution},
    {"GridSample", 2, grid_sample},
    {"MaxRoiPool", 2,
     [](Expansion& node) { with_most_samples(node, pooled_samples, pool_regions); }},
    {"RoiAlign", 3, roi_align},
};

}  // namespace

extern const Family kSampling{"Sampling", "", kRows};

}  // namespace sanderling::onnx
