#include "providers/webgpu/kernels/conv_window.h"

#include <algorithm>

namespace sanderling::webgpu {

Coordinates spatial_coordinates(const View& view, const Coordinates& rest) {
  const int end = view.rank() - 1;
  Coordinates coordinates = {{0}};
  for (int axis = end - kSpatialAxes; axis < end; ++axis) {
    coordinates.push_back(axes_between(std::max(axis, 1), axis + 1));
  }
  coordinates.insert(coordinates.end(), rest.begin(), rest.end());
  return coordinates;
}

void set_spatial(Code& code, const char* name, Shape values, int64_t missing) {
  values.insert(values.begin(), kSpatialAxes - values.size(), missing);
  const auto word = [&](size_t axis) { return code.word(values[axis]); };
  code.set(name, text("vec3u({})", codegen::comma_list(kSpatialAxes, word)));
}

void include_window(Code& code, const op::Window& window, const View& input) {
  set_spatial(code, "input_lengths", spatial_lengths(input), 1);
  set_spatial(code, "output_lengths", window.output, 1);
  set_spatial(code, "window_lengths", to_shape(window.size), 1);
  set_spatial(code, "strides", to_shape(window.stride), 1);
  set_spatial(code, "dilations", to_shape(window.dilation), 1);
  set_spatial(code, "pads", window.pad, 0);
  code.include("conv_window");
}

}  // namespace sanderling::webgpu
