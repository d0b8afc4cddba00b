#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/window.h"

namespace sanderling::onnx {
namespace {

// `y` has its channels last.
Value add_bias(Context& node, int index, Value y) {
  if (node.has(index)) y = y + broadcast(node.input(index, 1), {y.dim(-1)});
  return channels_first(y);
}

Value convolution(Context& node) {
  const Value x = channels_last(node[0]);
  const op::Conv conv = read_conv(node, x, node[1]);
  return add_bias(node, 2, node.graph().add(conv, {x, conv_weights(node[1])}));
}

op::Window transposed_window(Context& node, const Shape& input) {
  const size_t axes = input.size();
  require(node[1].rank() == node[0].rank(), "the input and the weights differ in rank");
  auto [window, pad_after] = read_window(node, kernel_shape_of(node, node[1]));
  const std::vector<int64_t> extra = node.integers("output_padding", axes, 0);
  const AutoPad auto_pad = read_auto_pad(node);
  const bool same = auto_pad == AutoPad::SameUpper || auto_pad == AutoPad::SameLower;
  // It may or may not start with the batch and the channels.
  const std::vector<int64_t> wanted = node.integers("output_shape");
  require(wanted.empty() || wanted.size() == axes || wanted.size() == axes + 2,
          "output_shape should have {} lengths", axes);

  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t stride = window.stride[axis];
    const Dim full = (input[axis] - 1) * stride + extra[axis] + extent_of(window, axis);
    if (auto_pad == AutoPad::Valid) window.pad[axis] = pad_after[axis] = 0;
    Dim length = full - window.pad[axis] - pad_after[axis];
    if (same || !wanted.empty()) {
      // As in ONNX's shape inference and ONNX Runtime, SAME only ever crops.
      const Dim same_length = input[axis] * stride + min(full - input[axis] * stride, 0);
      length = wanted.empty() ? same_length : wanted[wanted.size() - axes + axis];
      const Dim total = max(full - length, 0);
      window.pad[axis] = auto_pad == AutoPad::SameUpper ? floor_div(total, 2) : ceil_div(total, 2);
    }
    window.output.push_back(length);
  }
  return window;
}

Value transposed_convolution(Context& node) {
  const op::ConvTranspose conv{transposed_window(node, lengths_of(node[0], 2)),
                               node.integer("group", 1)};
  // From [c, m / groups, window...] to [m, c / groups, window...].
  const Value grouped =
      split_axis(node[1], 0, {conv.groups, floor_div(node[1].dim(0), conv.groups)});
  const Value weights = conv_weights(merge_axes(swap_axes(grouped, 1, 2), 0, 2));
  return add_bias(node, 2, node.graph().add(conv, {channels_last(node[0]), weights}));
}

// Each column's elements are added to their places in the image. One more place takes the padding.
Value columns_to_image(Context& node) {
  Graph& graph = node.graph();
  const Value x = node.input(0, 3);
  const Shape image = node.dims(1);
  const op::Window window = slide_window(node, pin_all(node.dims(2)), image).window;
  const int axes = static_cast<int>(image.size());
  const Dim area = product(image);
  require_countable(area + 1);

  const auto [place, inside] = tap_places(graph, window, image);
  const Value by_block = merge_axes(merge_axes(select(inside, place, area), axes), 0, axes);
  const Value rows = merge_axes(swap_axes(by_block, 0, 1), 0);

  const Dim taps = product(to_shape(window.size));
  const Dim channels = floor_div(x.dim(1), taps);
  require(decide_multiple(x.dim(1), taps) && decide_equal(x.dim(2), product(window.output)),
          "the input should hold {} blocks of {} elements for each channel",
          product(window.output).value(), taps.value());
  const Dim planes = x.dim(0) * channels;
  const Value updates = swap_axes(reshape(x, {planes, rows.dim(0)}), 0, 1);
  const Value sums = graph.add(op::Scatter{op::Combine::Sum},
                               {filled(graph, x.dtype(), {area + 1, planes}, 0), rows, updates});
  return reshape(swap_axes(slice(sums, 0, 0, area), 0, 1), join({{x.dim(0), channels}, image}));
}

constexpr Operator kRows[] = {
    {"Col2Im", 3, columns_to_image},
    {"Conv", {2, 3}, convolution},
    {"ConvTranspose", {2, 3}, transposed_convolution},
};

}  // namespace

extern const Family kConvolutions{"Convolutions", "", kRows};

}  // namespace sanderling::onnx
