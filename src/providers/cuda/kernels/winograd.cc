// Winograd's method (gpu/kernels/window.h). It pays in float32, which has no tensor cores.
#include "graph/winograd.h"

#include "providers/cuda/kernels/conv.h"
#include "providers/cuda/kernels/product.h"

namespace sanderling::cuda {
namespace {

using winograd::kPoints;

const Coordinates kMatrices = {{0}, {1}, {2}};

/// The weights are transformed in each run, so there must be tiles enough to share that cost.
bool pays(const WinogradTiles& tiles) {
  constexpr int64_t kLeastChannels = kWarp, kLeastTiles = 64, kColumnsPerTile = 8;
  const Dim largest = max(tiles.count, tiles.channels) * max(tiles.channels, tiles.columns);
  return decide_less_equal(kLeastChannels, min(tiles.channels, tiles.columns)) &&
         decide_less_equal(max(kLeastTiles, floor_div(tiles.columns, kColumnsPerTile)),
                           tiles.count) &&
         decide_less(kPoints * largest, kMostTensorBytes / static_cast<int64_t>(sizeof(float)));
}

void dispatch(Code& code, const std::string& transform, Dim squares, Dim channels) {
  for (const char* each : {"weights", "patches", "products"}) code.set(each, transform == each);
  Slabs({squares, channels}, 1).dispatch(code, "winograd");
}

}  // namespace

bool plan_winograd(Kernel& kernel) {
  if (!WinogradTiles::suit(kernel)) return false;
  const WinogradTiles tiles(kernel);
  if (!pays(tiles)) return false;
  const View weights = kernel.scratch(DType::F32, {kPoints, tiles.channels, tiles.columns});
  const View patches = kernel.scratch(DType::F32, {kPoints, tiles.count, tiles.channels});
  const View products = kernel.scratch(DType::F32, {kPoints, tiles.count, tiles.columns});
  kernel.name = "winograd conv";

  Code of_weights(kernel);
  of_weights.read("w", kernel.operand(1), {{0, 1}, {2}, {3}});
  of_weights.write("points", weights, kMatrices);
  dispatch(of_weights, "weights", tiles.channels, tiles.columns);

  Code of_patches(kernel);
  tiles.define_patches(of_patches, Code::kScalar);
  of_patches.write("points", patches, kMatrices);
  dispatch(of_patches, "patches", tiles.count, tiles.channels);

  const ProductShape product = {kPoints, tiles.count, tiles.channels, tiles.columns};
  if (!call_gemm(kernel, product, patches, weights, products, {})) {
    kernel.start_over();
    return false;
  }
  Code of_products(kernel);
  of_products.read("points", products, kMatrices);
  tiles.define_patches(of_products, Code::kScalar);
  tiles.define_pixels(of_products, Code::kScalar);
  of_products.set_size("outputs", tiles.columns);
  // Whole warps, so that none has threads of two tiles.
  dispatch(of_products, "products", tiles.count, ceil_div(tiles.columns, kWarp) * kWarp);
  return true;
}

}  // namespace sanderling::cuda
