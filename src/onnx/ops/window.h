// The attributes that convolutions and pools share.
#pragma once

#include "onnx/attributes.h"

namespace sanderling::onnx {

enum class AutoPad { NotSet, Valid, SameUpper, SameLower };

struct PaddedWindow {
  op::Window window;
  Shape pad_after;
};

/// strides, dilations and pads, for a window of `size`. The output is left empty.
PaddedWindow read_window(const Attributes& node, std::vector<int64_t> size);
AutoPad read_auto_pad(const Attributes& node);
/// The same with auto_pad and ceil_mode, moving over the spatial lengths `input`.
PaddedWindow slide_window(const Attributes& node, std::vector<int64_t> size,
                          std::span<const Dim> input, bool may_overhang = false);
/// The op for x [batch, spatial..., c]. Its window may be longer than the padded input, by less
/// than a stride.
op::Pool read_pool(const Attributes& node, op::Pool::Kind kind, Value x);
/// How much of the input a window spans along an axis.
int64_t extent_of(const op::Window& window, size_t axis);
/// The I32 position along `axis` of each tap, ready to broadcast to [output..., window...].
Value tap_positions(Graph& graph, const op::Window& window, int axis);

struct TapPlaces {
  Value place, inside;
};
/// Both [output..., window...]: where in a flattened `plane` each tap falls, or comes closest, and
/// whether it misses the padding.
TapPlaces tap_places(Graph& graph, const op::Window& window, const Shape& plane);

/// The lengths of the window of ONNX's weights, which kernel_shape may repeat.
std::vector<int64_t> kernel_shape_of(const Attributes& node, Value weights);
/// The op for x [batch, spatial..., c] and ONNX's weights [m, c / groups, window...].
op::Conv read_conv(const Attributes& node, Value x, Value weights);
/// Those weights as op::Conv takes them.
Value conv_weights(Value weights);

}  // namespace sanderling::onnx
