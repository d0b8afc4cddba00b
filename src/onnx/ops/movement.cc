// Operators that cut, join, pad and repeat.
#include "onnx/ops/movement.h"

#include <algorithm>

#include "base/buffer.h"
#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

// The given axes, or the first `count` if none are given.
std::vector<int> axes_or_first(std::span<const Dim> given, size_t count, int rank) {
  return distinct_axes(given.empty() ? axis_range(0, static_cast<int>(count)) : pin_all(given),
                       rank);
}

// Where a slice starts or ends: counted from the end if negative, then brought into range.
Dim slice_bound(Dim bound, Dim length, Dim low, Dim high) {
  // Exporters write "as far as it goes" as a huge number, which should leave no trace.
  if (bound.is_constant() && bound.value() >= INT32_MAX && decide_less(length, bound)) return high;
  if (bound.is_constant() && bound.value() < -kMaxTensorBytes) return min(low, high);
  return decide_less(bound, 0) ? min(max(bound + length, low), high) : min(bound, high);
}

Value slice_axis(Value x, int axis, Dim start, Dim end, int64_t step) {
  require(step != 0, "a step is zero");
  step = std::clamp(step, -kMaxTensorBytes, kMaxTensorBytes);
  const Dim length = x.dim(axis);
  const Dim high = step > 0 ? length : length - 1;
  start = slice_bound(start, length, 0, high);
  // As in ONNX Runtime, the largest integer means "as far as it goes" backwards too.
  const bool to_first = step < 0 && decide_less(INT32_MAX - 1, end) &&
                        (decide_equal(end, INT32_MAX) || decide_equal(end, INT64_MAX));
  end = to_first ? -1 : slice_bound(end, length, step > 0 ? 0 : -1, high);
  const Dim count = step > 0 ? ceil_div(end - start, step) : ceil_div(start - end, -step);
  return slice(x, axis, start, max(count, 0), step);
}

Value slice_axes(Context& node) {
  Value x = node[0];
  const std::vector<Dim> starts = node.dims(1, "starts");
  const std::vector<Dim> ends = node.dims(2, "ends");
  const std::vector<int> axes = axes_or_first(node.dims(3, "axes"), starts.size(), x.rank());
  std::vector<int64_t> steps = pin_all(node.dims(4));
  if (steps.empty()) steps.resize(starts.size(), 1);
  const size_t count = axes.size();
  require(starts.size() == count && ends.size() == count && steps.size() == count,
          "the starts, ends, axes and steps differ in length");
  for (size_t i = 0; i < count; ++i) x = slice_axis(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

// As in ONNX Runtime, a part with no elements is ignored even if its other lengths do not fit.
Value concatenate_inputs(Context& node) {
  std::vector<Value> parts = node.tensors();
  const int axis = normalize_axis(node.integer("axis", 1), parts[0].rank());
  const auto across = [&](Value part) {
    return values_of(join({lengths_of(part, 0, axis), lengths_of(part, axis + 1)}));
  };
  const Value largest = std::ranges::max(parts, {}, [](Value part) { return part.size().value(); });
  std::erase_if(parts, [&](Value part) {
    return part.rank() == largest.rank() && across(part) != across(largest) &&
           decide_equal(part.size(), 0);
  });
  return concat(std::move(parts), axis);
}

void split_outputs(Context& node) {
  const int64_t axis = node.integer("axis", 0);
  const int count = node.output_count();
  require(node.integer("num_outputs", count) == count, "num_outputs should be {}", count);
  const Dim total = node[0].dim(axis);
  std::vector<Dim> lengths = node.dims(1, "split");
  if (lengths.empty() && count > 0) {
    lengths.resize(count, ceil_div(total, count));
    // Since opset 18 the last part may be shorter. Parts that are all equal should look it.
    if (!decide_multiple(total, count) && node.opset() >= 18) {
      lengths.back() = total - lengths[0] * (count - 1);
    }
  }
  require(std::ssize(lengths) == count, "it has {} outputs, but {} lengths", count, lengths.size());
  node.give_all(split(node[0], axis, lengths));
}

Value pad_axes(Context& node) {
  const Value x = node[0];
  const auto mode =
      static_cast<op::Pad::Mode>(node.choice("mode", {"constant", "edge", "reflect", "wrap"}));
  const std::vector<Dim> pads = node.dims(1, node.opset() < 2 ? "paddings" : "pads");
  Value fill;
  if (node.has("value")) fill = real(node.graph(), x.dtype(), node.real("value"));
  if (node.has(2) && node[2].size() != 0) fill = node.scalar(2);
  if (node.has(3) && node.dims(3).empty() && pads.empty()) return x;
  const std::vector<int> axes = axes_or_first(node.dims(3), x.rank(), x.rank());
  require(pads.size() == 2 * axes.size(), "{} axes need {} pads, not {}", axes.size(),
          2 * axes.size(), pads.size());
  Shape before(x.rank());
  Shape after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  return pad(x, mode, before, after, fill);
}

Value center_crop_pad(Context& node) {
  const Value x = node[0];
  const std::vector<Dim> lengths = node.dims(1);
  const std::vector<int> axes = axes_or_first(to_shape(node.integers("axes")), x.rank(), x.rank());
  require(lengths.size() == axes.size(), "{} axes need as many lengths, not {}", axes.size(),
          lengths.size());
  Shape before(x.rank());
  Shape after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = lengths[i] - x.dim(axes[i]);
    before[axes[i]] = decide_less(growth, 0) ? -floor_div(-growth, 2) : floor_div(growth, 2);
    after[axes[i]] = growth - before[axes[i]];
  }
  return pad(x, op::Pad::Fill, before, after);
}

Value tile(Context& node) {
  Value x = node[0];
  const std::vector<Dim> repeats = node.dims(1);
  require(std::ssize(repeats) == x.rank(), "{} axes need as many repeats, not {}", x.rank(),
          repeats.size());
  // One broadcast of a new axis before each old one, so that all of it is one copy.
  Shape separated, repeated, merged;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      separated.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    if (x.dim(axis) != 1) {
      separated.push_back(x.dim(axis));
      repeated.push_back(x.dim(axis));
    }
    merged.push_back(repeats[axis] * x.dim(axis));
  }
  return reshape(broadcast(reshape(x, separated), repeated), merged);
}

Value triangle(Context& node) {
  const Value x = node[0];
  Graph& graph = node.graph();
  const Value diagonal = positions(graph, x.dim(-1), 1, 2) - positions(graph, x.dim(-2), 0, 2);
  const Dim k = node.has(1) ? max(min(node.dim(1), INT32_MAX), INT32_MIN) : 0;
  const Value kept = node.flag("upper", true) ? less_equal(k, diagonal) : less_equal(diagonal, k);
  return select(kept, x, constant(graph, Tensor(x.dtype(), {})));
}

constexpr Operator kRows[] = {
    {"CenterCropPad", 2, center_crop_pad},
    {"Concat", {1, kMany}, concatenate_inputs},
    {"Pad", {1, 4}, pad_axes},
    {"Slice", {1, 5}, slice_axes},
    {"Split", {1, 2}, split_outputs, kMany},
    {"Tile", 2, tile},
    {"Trilu", {1, 2}, triangle},
};

}  // namespace

std::vector<Value> split(Value x, int64_t axis, std::span<const Dim> lengths) {
  Dim total = 0;
  for (const Dim length : lengths) total = total + length;
  require(decide_equal(total, x.dim(axis)), "the parts {} do not add up to {}",
          describe(values_of(lengths)), x.dim(axis).value());
  std::vector<Value> parts;
  Dim start = 0;
  for (const Dim length : lengths) {
    parts.push_back(slice(x, axis, start, length));
    start = start + length;
  }
  return parts;
}

extern const Family kMovement{"Cutting and joining", "", kRows};

}  // namespace sanderling::onnx
