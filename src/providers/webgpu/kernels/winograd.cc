#include "providers/webgpu/kernels/winograd.h"

#include "base/buffer.h"
#include "graph/winograd.h"
#include "providers/webgpu/kernels/product.h"

namespace sanderling::webgpu {
namespace {

using winograd::kPoints;
using winograd::kTile;

constexpr int kThreads = 64;

const Coordinates kMatrices = {{0}, {1}, {2}}, kImage = {{0}, {1}, {2}, {3}};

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

/// What winograd.wgsl needs.
void define_image(Shader& shader, const Kernel& kernel, const Sizes& sizes) {
  const View x = kernel.operand(0);
  shader.read("x", x, kImage, 4);
  shader.set_size("x_height", x.shape()[1]);
  shader.set_size("x_width", x.shape()[2]);
  shader.set_size("pad_top", kernel.op<op::Conv>().window.pad[0]);
  shader.set_size("pad_left", kernel.op<op::Conv>().window.pad[1]);
  shader.set_size("channels", sizes.channels);
  shader.set_size("tiles", sizes.tiles);
  shader.set_size("tiles_down", sizes.tiles_down);
  shader.set_size("tiles_across", sizes.tiles_across);
}

void transform_patches(Kernel& kernel, const Sizes& sizes, const View& patches) {
  Shader shader(kernel);
  define_image(shader, kernel, sizes);
  shader.write("store", patches, kMatrices, 4);
  const Dim threads = sizes.tiles * floor_div(sizes.channels, 4);
  shader.dispatch("winograd_patches", ceil_div(threads, kThreads), kThreads);
}

void transform_products(Kernel& kernel, const Sizes& sizes, const View& products) {
  // A tile's quads are shared evenly among as few teams as can each fit a workgroup.
  const int64_t quads = sizes.columns.value() / 4;
  const int64_t teams_per_tile = ceil_div(quads, kThreads).value();
  const int64_t team = ceil_div(quads, teams_per_tile).value();
  const int64_t teams = kThreads / team;

  Shader shader(kernel);
  define_image(shader, kernel, sizes);
  shader.read("w", kernel.operand(1), {{0, 1}, {2}, {3}}, 4);
  shader.read("product", products, kMatrices, 4);
  shader.write_result("store", kImage, 4);
  shader.set_size("height", sizes.output[1]);
  shader.set_size("width", sizes.output[2]);
  shader.set_size("quads", quads);
  shader.set_size("teams_per_tile", teams_per_tile);
  shader.set_size("team", team);
  shader.set_size("teams", teams);
  shader.set_real("least_share", winograd::kLeastShare);
  shader.set_real("largest_product", winograd::kLargestProduct);
  shader.dispatch("winograd_products", ceil_div(sizes.tiles * teams_per_tile, teams),
                  static_cast<int>(teams * team));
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
  // The last dispatch binds the products, besides all of the operands and the result.
  if (!kernel.optimize || columns < winograd::kLeastOutputChannels ||
      std::ssize(kernel.step.operands) + 2 > kernel.gpu.storage_buffers) {
    return false;
  }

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
  const View patches = kernel.scratch(DType::F32, {kPoints, sizes.tiles, sizes.channels});
  const View products = kernel.scratch(DType::F32, {kPoints, sizes.tiles, sizes.columns});
  View weight = {DType::F32, Layout::dense({kPoints, sizes.channels, sizes.columns}),
                 kernel.operand(1).resource};
  weight.resource.packing = {"winograd", transform_weight};

  transform_patches(kernel, sizes, patches);
  const auto define_operands = [&](Shader& shader) {
    shader.read("a", patches, kMatrices, 4);
    shader.read("b", weight, kMatrices, 4);
  };
  const auto define_store = [&](Shader& shader) { shader.write("store", products, kMatrices, 4); };
  plan_product(kernel, {"winograd conv", kPoints, sizes.tiles, sizes.channels, sizes.columns,
                        DType::F32, DType::F32, define_operands, define_store});
  transform_products(kernel, sizes, products);
}

}  // namespace sanderling::webgpu
