#include "gpu/kernels/window.h"

#include "graph/winograd.h"

namespace sanderling::gpu {

Shape spatial_lengths(const View& view) {
  return {view.shape().begin() + 1, view.shape().end() - 1};
}

bool is_pointwise(const op::Window& window, const View& x) {
  const std::vector<int64_t> ones(window.size.size(), 1);
  return window.size == ones && window.stride == ones && window.pad == Shape(ones.size(), 0) &&
         window.output == spatial_lengths(x);
}

void set_window(Code& code, const op::Window& window, const View& x, const Capabilities& gpu) {
  const Shape size = to_shape(window.size);
  const int64_t taps = product(size).value();
  code.set("axes", std::ssize(size));
  code.set("taps", taps);
  code.set("unrolled", taps <= gpu.most_unrolled_taps);
  code.set_sizes("lengths", spatial_lengths(x));
  code.set_sizes("size", size);
  code.set_sizes("tap_strides", Layout::dense(size).strides);
  code.set_sizes("stride", to_shape(window.stride));
  code.set_sizes("dilation", to_shape(window.dilation));
  code.set_sizes("pad", window.pad);
  code.set_sizes("output", window.output);
  code.set_sizes("pixel_strides", Layout::dense(window.output).strides);
}

bool WinogradTiles::suit(const Kernel& kernel) {
  const auto& [window, groups] = kernel.op<op::Conv>();
  const std::vector<int64_t> ones = {1, 1}, threes = {3, 3};
  return kernel.target.optimize && groups == 1 && window.size == threes && window.stride == ones &&
         window.dilation == ones && is_float(kernel.operand(1).dtype);
}

WinogradTiles::WinogradTiles(const Kernel& kernel)
    : kernel(kernel),
      output(kernel.result().shape()),
      down(ceil_div(output[1], winograd::kTile)),
      across(ceil_div(output[2], winograd::kTile)),
      count(output[0] * down * across),
      channels(kernel.operand(0).shape()[3]),
      columns(output[3]) {}

void WinogradTiles::define_patches(Code& code, int width) const {
  const View x = kernel.operand(0);
  const Shape& pad = kernel.op<op::Conv>().window.pad;
  code.read("x", x, {{0}, {1}, {2}, {3}}, width);
  code.set_size("x_height", x.shape()[1]);
  code.set_size("x_breadth", x.shape()[2]);
  code.set_size("pad_top", pad[0]);
  code.set_size("pad_left", pad[1]);
  code.set_size("channels", channels);
  code.set_size("tiles", count);
  code.set_size("tiles_down", down);
  code.set_size("tiles_across", across);
}

void WinogradTiles::define_pixels(Code& code, int width) const {
  code.read("w", kernel.operand(1), {{0, 1}, {2}, {3}}, width);
  code.write_result("result", {{0}, {1}, {2}, {3}}, width);
  code.set_size("height", output[1]);
  code.set_size("breadth", output[2]);
  code.set_real("least_share", winograd::kLeastShare);
  code.set_real("largest_product", winograd::kLargestProduct);
}

View in_groups(View view, int64_t groups) {
  Layout& layout = view.layout;
  const Dim length = floor_div(layout.shape.back(), groups);
  layout.shape.back() = groups;
  layout.shape.push_back(length);
  layout.strides.insert(layout.strides.end() - 1, length * layout.strides.back());
  return view;
}

}  // namespace sanderling::gpu
