#include "onnx/ops/window.h"

#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

/// Keeps arithmetic on windows from overflowing.
constexpr int64_t kLimit = int64_t{1} << 30;

void require_within(const std::vector<int64_t>& values, int64_t least, const char* what) {
  for (const int64_t value : values) {
    require(value >= least && value <= kLimit, "{} of {} is out of range", what, value);
  }
}

}  // namespace

int64_t extent_of(const op::Window& window, size_t axis) {
  return (window.size[axis] - 1) * window.dilation[axis] + 1;
}

AutoPad read_auto_pad(const Attributes& node) {
  return static_cast<AutoPad>(
      node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

PaddedWindow read_window(const Attributes& node, std::vector<int64_t> size) {
  const size_t axes = size.size();
  const std::vector<int64_t> pads = node.integers("pads", 2 * axes, 0);
  op::Window window{std::move(size), node.integers("strides", axes, 1),
                    node.integers("dilations", axes, 1), to_shape(std::span(pads).first(axes))};
  require_within(window.size, 1, "a window's size");
  require_within(window.stride, 1, "a stride");
  require_within(window.dilation, 1, "a dilation");
  require_within(pads, -kLimit, "a pad");
  return {std::move(window), to_shape(std::span(pads).last(axes))};
}

PaddedWindow slide_window(const Attributes& node, std::vector<int64_t> size,
                          std::span<const Dim> input, bool may_overhang) {
  require(!input.empty() && size.size() == input.size(),
          "the window has {} axes, and the input has {} besides batch and channels", size.size(),
          input.size());
  PaddedWindow padded = read_window(node, std::move(size));
  op::Window& window = padded.window;
  const AutoPad auto_pad = read_auto_pad(node);
  const bool rounds_up = node.flag("ceil_mode");
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t extent = extent_of(window, axis);
    const int64_t stride = window.stride[axis];
    Dim& before = window.pad[axis];
    Dim& after = padded.pad_after[axis];
    if (auto_pad == AutoPad::SameUpper || auto_pad == AutoPad::SameLower) {
      window.output.push_back(ceil_div(input[axis], stride));
      const Dim total = max((window.output.back() - 1) * stride + extent - input[axis], 0);
      before = auto_pad == AutoPad::SameUpper ? floor_div(total, 2) : ceil_div(total, 2);
      after = total - before;
      continue;
    }
    if (auto_pad == AutoPad::Valid) before = after = 0;
    const Dim room = input[axis] + before + after - extent;
    // ONNX's shape inference and ONNX Runtime's pools divide towards zero.
    const bool overhangs = may_overhang && stride > 1 && decide_less(room, 0);
    Dim length = (rounds_up || overhangs ? ceil_div(room, stride) : floor_div(room, stride)) + 1;
    if (rounds_up && after.value() + stride > extent) {
      length = min(length, ceil_div(input[axis] + before, stride));  // none starts in the padding
    }
    require(!decide_less(length, 0), "a window of {} does not fit an axis of {}", extent,
            input[axis].value());
    window.output.push_back(length);
  }
  return padded;
}

op::Pool read_pool(const Attributes& node, op::Pool::Kind kind, Value x) {
  const Shape input = lengths_of(x, 1, x.rank() - 1);
  auto [window, pad_after] = slide_window(node, node.integers("kernel_shape"), input, true);
  const Shape none(input.size());
  if (!node.flag("count_include_pad")) return {kind, window, none, none};
  // Before opset 19, ONNX Runtime takes what overhangs for padding.
  for (size_t axis = 0; axis < input.size() && node.opset() < 19 && !node.flag("ceil_mode");
       ++axis) {
    const Dim overhang = extent_of(window, axis) - window.pad[axis] - input[axis];
    if (decide_less(pad_after[axis], overhang)) pad_after[axis] = overhang;
  }
  return {kind, window, window.pad, pad_after};
}

Value tap_positions(Graph& graph, const op::Window& window, int axis) {
  const int axes = static_cast<int>(window.size.size());
  const Value start = positions(graph, window.output[axis], axis, 2 * axes) * window.stride[axis];
  const Value tap = positions(graph, window.size[axis], axes + axis, 2 * axes);
  return start + tap * window.dilation[axis] - window.pad[axis];
}

TapPlaces tap_places(Graph& graph, const op::Window& window, const Shape& plane) {
  Value place = integer(graph, DType::I32, 0);
  Value inside = integer(graph, DType::Bool, 1);
  for (int axis = 0; axis < std::ssize(plane); ++axis) {
    const Value at = tap_positions(graph, window, axis);
    place = place * plane[axis] + clamp(at, 0, plane[axis] - 1);
    inside = inside & less_equal(0, at) & less(at, plane[axis]);
  }
  return {place, inside};
}

std::vector<int64_t> kernel_shape_of(const Attributes& node, Value weights) {
  std::vector<int64_t> size = pin_all(lengths_of(weights, 2));
  const std::vector<int64_t> declared = node.integers("kernel_shape");
  require(declared.empty() || declared == size, "kernel_shape differs from the weights' shape");
  return size;
}

op::Conv read_conv(const Attributes& node, Value x, Value weights) {
  return {slide_window(node, kernel_shape_of(node, weights), lengths_of(x, 1, x.rank() - 1)).window,
          node.integer("group", 1)};
}

Value conv_weights(Value weights) { return move_axis(move_axis(weights, 1, -1), 0, -1); }

}  // namespace sanderling::onnx
