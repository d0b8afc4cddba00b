// How many samples a bin takes may depend on its region's size. So that a large region does not set
// the cost of all, each is cut into pieces of equally many samples, as many as the average region
// has. There are then fewer than twice as many pieces as regions.
#include "onnx/ops/regions.h"

#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/taps.h"

namespace sanderling::onnx {
namespace {

using enum Opcode;

constexpr int kMaxSamples = 1 << 28;

// Piece i is the first of region i, and the further pieces follow those.
struct Pieces {
  Dim length;
  Value counts;          // I32 [regions, 2]: the samples down and across each bin
  Value further_owners;  // their regions; null if there are none
  Value starts;          // [pieces, 1, 1]: the number of each one's first sample

  // From a value for each region to [pieces, 1, 1], to meet axes of bins and of samples.
  Value spread(Value x) const {
    return along(further_owners ? concat({x, gather(x, further_owners, 0)}, 0) : x, 0, 3);
  }
  Value count(int axis) const { return spread(pick(counts, 1, axis)); }
  Value total() const { return count(0) * count(1); }

  // Where samples lie along an axis of their bin. Those past the last repeat it.
  Value step(Value sample, int axis) const {
    const Value number = maximum(minimum(sample, total() - 1), 0);
    const Value across = maximum(count(1), 1);
    return axis == 0 ? number / across : apply(Rem, number, across);
  }

  // From [pieces, rows, columns, channels] to the operator's result.
  Value joined(Value x, op::Combine combine) const {
    if (!further_owners) return channels_first(x);
    const Dim regions = counts.dim(0);
    const Value first = widen(slice(x, 0, 0, regions));
    const Value further = widen(slice(x, 0, regions, further_owners.dim(0)));
    const Value all = x.graph().add(op::Scatter{combine}, {first, further_owners, further});
    return channels_first(cast(all, x.dtype()));
  }
};

Value further_pieces(Value counts, const Term& length) {
  return apply(Div, maximum(pick(counts, 1, 0) * pick(counts, 1, 1) - 1, 0), length);
}

// Gives the counts as I32, and then the most samples in a bin, the length of a piece, and the
// number of further pieces.
void plan_pieces(Context& step, Value down, Value across) {
  const Value both = clamp(stack({down, across}, 1), 0, kMaxSamples);
  const Value counts = cast(both, DType::I32);
  const Value totals = cast(pick(counts, 1, 0), DType::F32) * cast(pick(counts, 1, 1), DType::F32);
  const Value mean = reduce(op::Reduce::Sum, totals, {0}) / max(totals.dim(0), 1);
  const Value length = maximum(to_index(apply(Ceil, mean)), 1);
  const Value further = reduce(op::Reduce::Sum, further_pieces(counts, length), {0});
  step.give(0, counts);
  step.give(1, concat({to_index(reduce(op::Reduce::Max, totals, {0})), length, further}, 0));
}

// From the results of plan_pieces, which are the node's last inputs.
Pieces planned_pieces(Context& node) {
  enum { kMost, kLength, kFurther };
  Graph& graph = node.graph();
  const Value counts = node[node.input_count() - 2];
  const Shape plan = node.dims(node.input_count() - 1);
  if (!decide_less(plan[kMost], kMaxSamples)) {
    fail(ErrorCode::Unsupported, "a region is so large that a bin would take 2^28 samples or more");
  }
  const Value zeros = filled(graph, DType::I32, {counts.dim(0)}, 0);
  if (plan[kFurther] == 0) return {plan[kLength], counts, {}, along(zeros, 0, 3)};

  // A further piece's region is the number of regions whose further pieces end at or before it.
  const auto running = [&](Value x) { return graph.add(op::Cumulative{0, op::Combine::Sum}, {x}); };
  const Value each = further_pieces(counts, plan[kLength]);
  const Value ends = running(each);
  const Value marks =
      graph.add(op::Scatter{op::Combine::Sum}, {filled(graph, DType::I32, {plan[kFurther] + 1}, 0),
                                                ends, filled(graph, DType::I32, ends.shape(), 1)});
  const Value owners = slice(running(marks), 0, 0, plan[kFurther]);
  const Value place = iota(graph, DType::I32, plan[kFurther]) - gather(ends - each, owners, 0) + 1;
  return {plan[kLength], counts, owners, along(concat({zeros, place * plan[kLength]}, 0), 0, 3)};
}

// A first step plans the pieces, as their number and length are shapes of the second.
void in_pieces(Expansion& node, Value (*samples)(Context&, int axis),
               Value (*lower)(Context&, const Pieces&)) {
  std::vector<int> inputs = node.inputs;
  const std::vector<int> plan = node.compute(inputs, 2, [samples](Context& step) {
    plan_pieces(step, samples(step, 0), samples(step, 1));
  });
  inputs.insert(inputs.end(), plan.begin(), plan.end());
  node.outputs = node.compute(
      inputs, 1, [lower](Context& step) { step.give(0, lower(step, planned_pieces(step))); });
}

// One spatial axis of each region.
struct Extent {
  Value start, bin_size;
  int64_t bins;

  Extent spread(const Pieces& pieces) const {
    return {pieces.spread(start), pieces.spread(bin_size), bins};
  }
  Value bin_numbers() const { return cast(positions(start.graph(), bins, 1, 3), start.dtype()); }
};

// Axis 0 is the height. A region is `width` numbers, which end in x1, y1, x2, y2.
std::array<Value, 2> corners_of(Context& node, int axis, int width) {
  require(decide_equal(node.input(1, 2).dim(1), width), "a region should have {} numbers", width);
  const Value regions = to_float(node[1]) * node.real("spatial_scale", 1);
  return {pick(regions, 1, width - 3 - axis), pick(regions, 1, width - 1 - axis)};
}

// From [pieces, bins, taps] for each axis to [pieces, rows, columns, taps].
Value grid_of_indices(Value x, Value images, const Pieces& pieces,
                      const std::array<Value, 2>& axes) {
  require(decide_equal(images.dim(0), pieces.counts.dim(0)), "each region needs a batch index");
  const Value image = pieces.spread(checked_indices(images, x.dim(0)));
  const Value line = nested_index(image, axes[0], x.dim(2));
  return nested_index(unsqueeze(line, 2), unsqueeze(axes[1], 1), x.dim(3));
}

Value largest_of_taps(Value terms, const Pieces& pieces) {
  return pieces.joined(squeeze(reduce(op::Reduce::Max, terms, {3}), 3), op::Combine::Max);
}

// ---- RoiAlign

Extent aligned_extent(Context& node, int axis) {
  const bool shifted = node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == 0;
  const auto [start, end] = corners_of(node, axis, 4);
  const int64_t bins = node.integer(axis == 0 ? "output_height" : "output_width", 1);
  return shifted ? Extent{start - 0.5, (end - start) / bins, bins}
                 : Extent{start, maximum(end - start, 1) / bins, bins};
}

Value aligned_samples(Context& node, int axis) {
  return apply(Ceil, aligned_extent(node, axis).bin_size);
}

// A sample has four taps: two bits say which of its neighbours each is, down and across.
Value align_regions(Context& node, const Pieces& pieces) {
  const Value x = node.input(0, 4);
  const bool averages = node.choice("mode", {"avg", "max"}) == 0;
  const Value tap = positions(node.graph(), 4 * pieces.length, 2, 3);
  const Value sample = pieces.starts + tap / 4;
  const Value exists = averages ? less(sample, pieces.total()) : less(0, pieces.total());
  std::array<Value, 2> indices, weights;
  for (int axis = 0; axis < 2; ++axis) {
    const Extent extent = aligned_extent(node, axis).spread(pieces);
    const DType type = extent.start.dtype();
    const Dim length = x.dim(2 + axis);
    const Value count = cast(maximum(pieces.count(axis), 1), type);
    const Value within = (cast(pieces.step(sample, axis), type) + 0.5) * extent.bin_size / count;
    const Value at = extent.start + extent.bin_numbers() * extent.bin_size + within;
    const Value inside = clamp(at, 0, length - 1);
    const Value low = apply(Floor, inside);
    const Value is_low = equal(tap & (2 - axis), 0);
    const Value index = minimum(cast(select(is_low, low, low + 1), DType::I32), length - 1);
    indices[axis] = select(exists & less_equal(-1, at) & less_equal(at, length), index, kOutside);
    const Value weight = select(is_low, 1 - (inside - low), inside - low);
    weights[axis] = unsqueeze(averages ? weight / count : weight, 2 - axis);
  }
  const Taps taps = {grid_of_indices(x, node.input(2, 1), pieces, indices),
                     weights[0] * weights[1]};
  if (averages) return pieces.joined(weighted_sum(x, taps), op::Combine::Sum);
  const Taps each = {unsqueeze(taps.index, -1), unsqueeze(taps.weight, -1)};
  return largest_of_taps(weighted_sum(x, each), pieces);
}

// ---- MaxRoiPool

Extent pooled_extent(Context& node, int axis) {
  const auto rounded = [](Value x) { return apply(Sign, x) * apply(Floor, apply(Abs, x) + 0.5); };
  const auto [first, last] = corners_of(node, axis, 5);
  const int64_t bins = node.integers("pooled_shape", 2, 1)[axis];
  return {rounded(first), maximum(rounded(last) - rounded(first) + 1, 1) / bins, bins};
}

// Where each bin starts and ends, in whole pixels inside the image.
std::array<Value, 2> pooled_bounds(const Extent& extent, Dim length) {
  const auto bound = [&](Opcode round, Value bins) {
    return cast(clamp(apply(round, bins * extent.bin_size) + extent.start, 0, length), DType::I32);
  };
  return {bound(Floor, extent.bin_numbers()), bound(Ceil, extent.bin_numbers() + 1)};
}

Value pooled_samples(Context& node, int axis) {
  const auto [start, end] =
      pooled_bounds(pooled_extent(node, axis).spread({}), node.input(0, 4).dim(2 + axis));
  return merge_axes(reduce(op::Reduce::Max, cast(end - start, DType::F32), {1}), 0);
}

Value pool_regions(Context& node, const Pieces& pieces) {
  const Value x = node.input(0, 4);
  const Value sample = pieces.starts + positions(node.graph(), pieces.length, 2, 3);
  std::array<Value, 2> indices;
  for (int axis = 0; axis < 2; ++axis) {
    const auto [start, end] =
        pooled_bounds(pooled_extent(node, axis).spread(pieces), x.dim(2 + axis));
    const Value index = minimum(start + pieces.step(sample, axis), end - 1);
    indices[axis] = select(less(start, end), index, kOutside);
  }
  const Value images = cast(pick(node[1], 1, 0), DType::I32);
  return largest_of_taps(pixels_at(x, grid_of_indices(x, images, pieces, indices)), pieces);
}

}  // namespace

void roi_align(Expansion& node) {
  const int64_t ratio = node.integer("sampling_ratio", 0);
  if (ratio <= 0) return in_pieces(node, aligned_samples, align_regions);
  require(ratio < 1 << 14, "a sampling_ratio of {} is out of range", ratio);
  node.outputs = node.compute(node.inputs, 1, [ratio](Context& step) {
    const Value counts =
        filled(step.graph(), DType::I32, {step.input(1, 2).dim(0), 2}, static_cast<double>(ratio));
    const Value starts = filled(step.graph(), DType::I32, {1, 1, 1}, 0);
    step.give(0, align_regions(step, {ratio * ratio, counts, {}, starts}));
  });
}

void max_roi_pool(Expansion& node) { in_pieces(node, pooled_samples, pool_regions); }

}  // namespace sanderling::onnx
