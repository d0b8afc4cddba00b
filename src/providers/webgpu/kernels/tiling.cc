#include "providers/webgpu/kernels/tiling.h"

#include <bit>
#include <cmath>

#include "base/fail.h"

namespace sanderling::webgpu {
namespace {

constexpr int kQuadBytes = 16;

int64_t parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }

/// The power of two that covers `count`, up to `most`.
int covering(int64_t count, int most) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(count, 1, most)));
}

int64_t tile_count(const Tiling& tiling, const ProductSize& size) {
  return size.batches * parts(size.rows, tiling.rows()) * parts(size.columns, tiling.columns());
}

Tiling direct_tiling(const ProductSize& size, const Capabilities& gpu) {
  Tiling tiling{covering(size.rows, 4), 1, 1, covering(parts(size.columns, 4), 32), 1, 4, 0};
  const auto spread = [&] { return tile_count(tiling, size) >= gpu.cores; };
  tiling.down = covering(parts(size.rows, tiling.thread_rows), 256 / tiling.across);
  while (!spread() && tiling.down > 1) tiling.down /= 2;
  while (!spread() && tiling.across > 2) tiling.across /= 2;
  tiling.slices = covering(parts(size.depth, 8), 256 / (tiling.down * tiling.across));
  tiling.slice_depth =
      4 * static_cast<int>(std::clamp<int64_t>(parts(size.depth, 4 * tiling.slices), 1, 3));
  return tiling;
}

constexpr Tiling kStaged[] = {
    {8, 2, 16, 16, 1, 8, 2},  {8, 2, 16, 8, 1, 8, 2},  {8, 1, 8, 16, 1, 16, 1},
    {4, 1, 8, 8, 4, 8, 1, 2}, {4, 1, 16, 8, 1, 16, 1},
};

double cycles(const Tiling& tiling, const ProductSize& size, const Capabilities& gpu) {
  const auto groups =
      static_cast<double>(parts(tile_count(tiling, size) * tiling.splits, gpu.cores));
  const auto steps = static_cast<double>(parts(size.depth, tiling.step_depth() * tiling.splits));
  const double work = tiling.rows() * tiling.columns() * tiling.step_depth() / 128.0 *
                      (1.1 + 1.0 / tiling.thread_rows + 0.5 / tiling.thread_quads);
  return steps * std::max(groups * work, 800.0) + (tiling.splits > 1 ? 5000 : 0);
}

}  // namespace

int Tiling::workgroup_bytes() const {
  if (!staged()) return slices == 1 ? 0 : threads() * thread_rows * kQuadBytes;
  const int a_quads = pages * step_depth() / 4 * (rows() + a_padding());
  return (a_quads + b_pages() * step_depth() * columns() / 4) * kQuadBytes;
}

std::string Tiling::name() const {
  std::string name = text("{} {}x{}", staged() ? "tiled" : "direct", rows(), columns());
  if (slices > 1) name += text(" slices {}", slices);
  if (splits > 1) name += text(" split {}", splits);
  return name;
}

Tiling choose_tiling(const ProductSize& size, const Capabilities& gpu) {
  if (size.rows <= 8 || size.columns <= 8 || size.depth <= 8) return direct_tiling(size, gpu);
  Tiling best{};
  double least = INFINITY;
  for (Tiling tiling : kStaged) {
    if (tiling.workgroup_bytes() > gpu.workgroup_bytes) continue;
    for (; tiling.splits <= 16; tiling.splits *= 2) {
      const double cost = cycles(tiling, size, gpu);
      if (cost >= least) continue;
      least = cost;
      best = tiling;
    }
  }
  return best;
}

}  // namespace sanderling::webgpu
