#include "providers/webgpu/kernels/winograd.h"

#include "base/buffer.h"
#include "graph/winograd.h"
#include "providers/webgpu/kernels/product.h"

namespace sanderling::webgpu {
namespace {

using winograd::kPoints;
using winograd::kTile;

constexpr int kThreads = 64;

/// From [3, 3, c, m] to [36, c, m], in F32.
Tensor transform_weight(const Tensor& weight) {
  Tensor taps = weight;
  if (weight.dtype() != DType::F32) {
    taps = uninitialized_tensor(DType::F32, weight.shape());
    const std::byte* bytes = weight.bytes().data();
    for (float& tap : taps.elements<float>()) {
      tap = static_cast<float>(to_real(load_scalar(weight.dtype(), bytes)));
      bytes += size_of(weight.dtype());
    }
  }
  Tensor points = uninitialized_tensor(DType::F32, {kPoints, weight.shape()[2], weight.shape()[3]});
  winograd::transform_weights(taps.elements<float>().data(), taps.size() / 9,
                              points.elements<float>().data());
  return points;
}

struct Sizes {
  explicit Sizes(const Kernel& kernel)
      : output(kernel.result().shape()),
        tiles_down(ceil_div(output[1], kTile)),
        tiles_across(ceil_div(output[2], kTile)),
        tiles(output[0] * tiles_down * tiles_across),
        channels(kernel.operand(0).shape()[3]),
        columns(output[3]) {}

  Shape output;
  Dim tiles_down, tiles_across, tiles, channels, columns;
};

void dispatch_transform(Shader& shader, bool inward, const Sizes& sizes) {
  const Dim quads = floor_div(inward ? sizes.channels : sizes.columns, 4);
  shader.set("inward", inward);
  shader.set_size("quads", quads);
  shader.set_size("tiles", sizes.tiles);
  shader.set_size("tiles_down", sizes.tiles_down);
  shader.set_size("tiles_across", sizes.tiles_across);
  shader.dispatch("winograd", ceil_div(sizes.tiles * quads, kThreads), kThreads);
}

void set_image(Shader& shader, const Shape& shape) {
  shader.set_size("height", shape[1]);
  shader.set_size("width", shape[2]);
}

}  // namespace

bool suits_winograd(const Kernel& kernel) {
  const auto& [window, groups] = kernel.op<op::Conv>();
  const View w = kernel.operand(1);
  const std::vector<int64_t> ones = {1, 1};
  if (groups != 1 || window.size != std::vector<int64_t>{3, 3} || window.stride != ones ||
      window.dilation != ones || !is_float(w.dtype) || !is_whole_weight(w)) {
    return false;
  }
  const Sizes sizes(kernel);
  const int64_t channels = sizes.channels.value();
  const int64_t columns = sizes.columns.value();
  if (channels == 0 || channels % 4 != 0 || columns % 4 != 0) return false;

  const int64_t pixels = typical(length_of(sizes.output, {0, 1, 2}));
  const int64_t tiles = typical(sizes.tiles);
  // Each transform passes once over the image and once over its points.
  const auto transform_cycles = [&](int64_t width) {
    return streaming_cycles(4 * width * (pixels + kPoints * tiles), kernel.gpu);
  };
  const double cycles = product_cycles({kPoints, tiles, channels, columns}, kernel.gpu) +
                        transform_cycles(channels) + transform_cycles(columns);
  const Dim largest = max(sizes.tiles, std::min(channels, columns)) * std::max(channels, columns);
  return cycles < 0.8 * product_cycles({1, pixels, 9 * channels, columns, w.dtype == DType::F16},
                                       kernel.gpu) &&
         decide_less_equal(largest * kPoints * 4, kernel.gpu.buffer_bytes);
}

void plan_winograd(Kernel& kernel) {
  const Sizes sizes(kernel);
  const Coordinates matrices = {{0}, {1}, {2}};
  const Coordinates image = {{0}, {1}, {2}, {3}};
  const View patches = kernel.scratch(DType::F32, {kPoints, sizes.tiles, sizes.channels});
  const View products = kernel.scratch(DType::F32, {kPoints, sizes.tiles, sizes.columns});
  View weight = {DType::F32, Layout::dense({kPoints, sizes.channels, sizes.columns}),
                 kernel.operand(1).resource};
  weight.resource.packing = {"winograd", transform_weight};

  Shader inward(kernel);
  inward.read("x", kernel.operand(0), image, 4);
  inward.write("store", patches, matrices, 4);
  inward.set_size("pad_top", kernel.op<op::Conv>().window.pad[0]);
  inward.set_size("pad_left", kernel.op<op::Conv>().window.pad[1]);
  set_image(inward, kernel.operand(0).shape());
  dispatch_transform(inward, true, sizes);

  const auto define_operands = [&](Shader& shader) {
    shader.read("a", patches, matrices, 4);
    shader.read("b", weight, matrices, 4);
  };
  const auto define_store = [&](Shader& shader) { shader.write("store", products, matrices, 4); };
  plan_product(kernel, {"winograd conv", kPoints, sizes.tiles, sizes.channels, sizes.columns,
                        DType::F32, DType::F32, define_operands, define_store});

  Shader outward(kernel);
  outward.read("product", products, matrices, 4);
  outward.write_result("store", image, 4);
  set_image(outward, sizes.output);
  dispatch_transform(outward, false, sizes);
}

}  // namespace sanderling::webgpu
