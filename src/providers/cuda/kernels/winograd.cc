// A 3x3 convolution as 36 matrix products between transforms, in a quarter of the multiplications.
// That pays in float32, which has no tensor cores.
#include "graph/winograd.h"

#include "providers/cuda/kernels/product.h"
#include "providers/cuda/kernels/window.h"

namespace sanderling::cuda {
namespace {

using winograd::kPoints;
using winograd::kTile;

const Coordinates kMatrices = {{0}, {1}, {2}}, kImage = {{0}, {1}, {2}, {3}},
                  kTaps = {{0, 1}, {2}, {3}};
constexpr int64_t kWarp = 32;

class Planner {
 public:
  Planner(Kernel& kernel, const op::Window& window)
      : kernel_(kernel),
        pad_(window.pad),
        x_(kernel.operand(0)),
        output_(kernel.result().shape()),
        down_(ceil_div(output_[1], kTile)),
        across_(ceil_div(output_[2], kTile)),
        product_{kPoints, output_[0] * down_ * across_, x_.shape()[3], output_[3]} {}

  /// The weights are transformed in each run, so there must be tiles enough to share that cost.
  bool pays() const {
    constexpr int64_t kLeastChannels = kWarp, kLeastTiles = 64;
    const auto [points, tiles, inputs, outputs] = product_;
    return decide_less_equal(kLeastChannels, min(inputs, outputs)) &&
           decide_less_equal(max(kLeastTiles, floor_div(outputs, 8)), tiles) &&
           decide_less(points * max(tiles, inputs) * max(inputs, outputs), kMostTensorBytes / 4);
  }

  bool plan() {
    const auto [points, tiles, inputs, outputs] = product_;
    const View weights = kernel_.scratch(DType::F32, {points, inputs, outputs});
    const View patches = kernel_.scratch(DType::F32, {points, tiles, inputs});
    const View products = kernel_.scratch(DType::F32, {points, tiles, outputs});
    kernel_.name = "winograd conv";

    Code of_weights(kernel_);
    of_weights.read("w", kernel_.operand(1), kTaps);
    of_weights.write("points", weights, kMatrices);
    dispatch(of_weights, "weights", inputs, outputs);

    Code of_patches(kernel_);
    define_image(of_patches);
    of_patches.write("points", patches, kMatrices);
    dispatch(of_patches, "patches", tiles, inputs);

    if (!call_gemm(kernel_, product_, patches, weights, products, {})) {
      kernel_.drop_commands();
      return false;
    }
    Code of_products(kernel_);
    of_products.read("points", products, kMatrices);
    of_products.write_result("y", kImage);
    define_image(of_products);
    of_products.read("w", kernel_.operand(1), kTaps);
    of_products.set_size("height", output_[1]);
    of_products.set_size("breadth", output_[2]);
    of_products.set_size("inputs", inputs);
    of_products.set_size("outputs", outputs);
    of_products.set_real("least_share", winograd::kLeastShare);
    of_products.set_real("largest_product", winograd::kLargestProduct);
    dispatch(of_products, "products", tiles, ceil_div(outputs, kWarp) * kWarp);
    return true;
  }

 private:
  void define_image(Code& code) const {
    code.read("x", x_, kImage);
    code.set_size("x_height", x_.shape()[1]);
    code.set_size("x_breadth", x_.shape()[2]);
    code.set_size("pad_top", pad_[0]);
    code.set_size("pad_left", pad_[1]);
    code.set_size("tiles_down", down_);
    code.set_size("tiles_across", across_);
  }

  static void dispatch(Code& code, const std::string& transform, Dim squares, Dim channels) {
    for (const char* each : {"weights", "patches", "products"}) code.set(each, transform == each);
    Slabs({squares, channels}, 1).dispatch(code, "winograd");
  }

  Kernel& kernel_;
  Shape pad_;
  View x_;
  Shape output_;
  Dim down_, across_;
  Product product_;
};

}  // namespace

bool plan_winograd(Kernel& kernel, const op::Window& window) {
  const std::vector<int64_t> ones = {1, 1}, threes = {3, 3};
  if (window.size != threes || window.stride != ones || window.dilation != ones) return false;
  Planner planner(kernel, window);
  return kernel.target.optimize && planner.pays() && planner.plan();
}

}  // namespace sanderling::cuda
