#include "providers/webgpu/kernels/winograd.h"

#include "base/breath.h"
#include "base/buffer.h"
#include "gpu/kernels/window.h"
#include "graph/winograd.h"
#include "providers/webgpu/kernels/product.h"

namespace sanderling::webgpu {
namespace {

using winograd::kPoints;

constexpr int kThreads = 64;
constexpr int64_t kTaps = 9, kFloatBytes = 4;
/// The estimates are rough, so the method is taken only if it needs under this share of the time.
constexpr double kClearGain = 0.8;

const Coordinates kMatrices = {{0}, {1}, {2}};

/// From [3, 3, c, m] to [36, c, m], in F32.
Task<Tensor> transform_weight(const Tensor& weight) {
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
  for (int row = 0; row < winograd::kPatch; ++row) {
    co_await breathe();
    winograd::transform_row(row, taps.elements<float>().data(), taps.size() / kTaps,
                            points.elements<float>().data());
  }
  co_return points;
}

void transform_patches(Kernel& kernel, const WinogradTiles& tiles, const View& patches) {
  Code code(kernel);
  tiles.define_patches(code, 4);
  code.write("store", patches, kMatrices, 4);
  const Dim threads = tiles.count * floor_div(tiles.channels, 4);
  code.dispatch("winograd_patches", ceil_div(threads, kThreads), kThreads);
}

void transform_products(Kernel& kernel, const WinogradTiles& tiles, const View& products) {
  // A tile's quads are shared evenly among as few teams as can each fit a workgroup.
  const int64_t quads = tiles.columns.value() / 4;
  const int64_t teams_per_tile = parts(quads, kThreads);
  const int64_t team = parts(quads, teams_per_tile);
  const int64_t teams = kThreads / team;

  Code code(kernel);
  tiles.define_patches(code, 4);
  tiles.define_pixels(code, 4);
  code.read("product", products, kMatrices, 4);
  code.set_size("quads", quads);
  code.set_size("teams_per_tile", teams_per_tile);
  code.set_size("team", team);
  code.set("teams", text("{}u", teams));
  code.dispatch("winograd_products", ceil_div(tiles.count * teams_per_tile, teams),
                static_cast<int>(teams * team));
}

}  // namespace

bool suits_winograd(const Kernel& kernel) {
  const View w = kernel.operand(1);
  if (!WinogradTiles::suit(kernel) || !w.is_whole_weight()) return false;
  const WinogradTiles tiles(kernel);
  const int64_t channels = tiles.channels.value();
  const int64_t columns = tiles.columns.value();
  if (channels == 0 || channels % 4 != 0 || columns % 4 != 0) return false;
  // The last dispatch binds the products, besides all of the operands and the result.
  if (columns < winograd::kLeastOutputChannels || !kernel.can_bind_one_more()) {
    return false;
  }

  const int64_t pixels = typical(length_of(tiles.output, {0, 1, 2}));
  const int64_t count = typical(tiles.count);
  // Each transform passes once over the image and once over its points.
  const auto transform_cycles = [&](int64_t width) {
    return streaming_cycles(kFloatBytes * width * (pixels + kPoints * count), kernel.gpu);
  };
  const double cycles = product_cycles({kPoints, count, channels, columns}, kernel.gpu) +
                        transform_cycles(channels) + transform_cycles(columns);
  const Dim largest = max(tiles.count, std::min(channels, columns)) * std::max(channels, columns);
  return cycles < kClearGain *
                      product_cycles({1, pixels, kTaps * channels, columns, w.dtype == DType::F16},
                                     kernel.gpu) &&
         decide_less_equal(largest * kPoints * kFloatBytes, kernel.gpu.buffer_bytes);
}

void plan_winograd(Kernel& kernel) {
  const WinogradTiles tiles(kernel);
  const View patches = kernel.scratch(DType::F32, {kPoints, tiles.count, tiles.channels});
  const View products = kernel.scratch(DType::F32, {kPoints, tiles.count, tiles.columns});
  View weight = {DType::F32, Layout::dense({kPoints, tiles.channels, tiles.columns}),
                 kernel.operand(1).resource};
  weight.resource.packing = {"winograd", transform_weight};

  transform_patches(kernel, tiles, patches);
  const auto define_operands = [&](Code& code) {
    code.read("a", patches, kMatrices, 4);
    code.read("b", weight, kMatrices, 4);
  };
  const auto define_store = [&](Code& code) { code.write("store", products, kMatrices, 4); };
  plan_product(kernel, {"winograd conv", kPoints, tiles.count, tiles.channels, tiles.columns,
                        DType::F32, DType::F32, define_operands, define_store});
  transform_products(kernel, tiles, products);
}

}  // namespace sanderling::webgpu
