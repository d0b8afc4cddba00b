#include "providers/webgpu/kernels/tiling.h"

#include <bit>
#include <cmath>
#include <vector>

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
  constexpr int kShortDepth = 16;
  const bool few_rows = size.rows <= 4;
  Tiling tiling{.thread_rows = covering(size.rows, 4),
                .thread_quads = 1,
                .down = 1,
                .across = covering(parts(size.columns, 4), few_rows ? 16 : 8),
                .slices = 1,
                .slice_depth = 4};
  if (size.depth <= kShortDepth) {
    tiling.slice_depth = std::max(4, covering(size.depth, kShortDepth));
    tiling.down = covering(parts(size.rows, tiling.thread_rows), 128 / tiling.across);
    return tiling;
  }
  // Neighbouring slices read neighbouring parts of a row, so there are always a few.
  tiling.slices = 4;
  tiling.down = covering(parts(size.rows, tiling.thread_rows), 64 / tiling.across);
  while (tile_count(tiling, size) < gpu.cores && tiling.down > 1) tiling.down /= 2;
  while (tile_count(tiling, size) < gpu.cores && tiling.across > 4) tiling.across /= 2;

  const bool few_tiles = tile_count(tiling, size) <= 2 * gpu.cores;
  const int threads = std::min(few_tiles ? gpu.workgroup_threads : 256,
                               gpu.workgroup_bytes / (kQuadBytes * tiling.thread_rows));
  while (2 * tiling.threads() <= threads && 12 * tiling.slices < size.depth) tiling.slices *= 2;
  return tiling;
}

// The constants of the estimate below were fitted to timings of some fifty products, under each
// candidate, on a Hopper GPU. On those, its choice is on average 2% slower than the best.
constexpr double kDispatchCycles = 3300;
constexpr double kLoadCycles = 650;
constexpr double kMultipliersPerCore = 128;
constexpr double kBytesPerCycleAndCore = 15;

struct Candidate {
  Tiling tiling;
  /// Cycles for each that would be enough to multiply.
  double slowdown;
  /// How many such workgroups a core overlaps.
  int overlap;
};

constexpr Candidate kCandidates[] = {
    {{8, 2, 16, 8, 1, 16, true}, 1.36, 3}, {{8, 2, 8, 16, 1, 16, true}, 1.31, 3},
    {{6, 2, 8, 16, 1, 16, true}, 1.47, 3}, {{8, 1, 8, 16, 1, 16, true}, 1.54, 5},
    {{8, 1, 4, 16, 4, 16, true}, 1.69, 2}, {{4, 1, 16, 8, 1, 16, true}, 1.64, 7},
    {{4, 1, 8, 8, 2, 16, true}, 1.70, 3},  {{4, 1, 4, 8, 4, 16, true}, 2.09, 6},
    {{4, 1, 4, 8, 8, 16, true}, 2.13, 1},  {{4, 1, 4, 4, 16, 16, true}, 3.16, 3},
    {{2, 1, 8, 8, 2, 16, true}, 1.95, 5},
};

/// For a GPU whose subgroups multiply matrices. On the same GPU these are fitted less closely.
constexpr Candidate kMatrixCandidates[] = {
    {{64, 8, 2, 4, 1, 32, true}, 0.36, 1}, {{32, 8, 4, 2, 1, 32, true}, 0.48, 2},
    {{32, 4, 2, 4, 1, 64, true}, 0.62, 2}, {{16, 8, 4, 2, 1, 128, true}, 0.8, 1},
    {{16, 4, 2, 2, 1, 64, true}, 1.05, 2},
};

std::vector<Candidate> candidates_for(const ProductSize& size, const Capabilities& gpu) {
  std::vector<Candidate> candidates(std::begin(kCandidates), std::end(kCandidates));
  if (!size.halves || gpu.matrices.lanes == 0) return candidates;
  for (Candidate candidate : kMatrixCandidates) {
    candidate.tiling.lanes = gpu.matrices.lanes;
    if (candidate.tiling.threads() <= gpu.workgroup_threads) candidates.push_back(candidate);
  }
  return candidates;
}

double cycles_of(const Candidate& candidate, const ProductSize& size, const Capabilities& gpu) {
  const Tiling& tiling = candidate.tiling;
  const double area = tiling.rows() * tiling.columns();
  const int64_t stride = int64_t{tiling.step_depth()} * tiling.splits;
  const auto steps = static_cast<double>(parts(size.depth, stride));
  // If the steps overshoot the depth, every load is checked.
  const double slowdown = candidate.slowdown * (size.depth % stride == 0 ? 1 : 1.08);
  const double step_work = area * tiling.step_depth() / kMultipliersPerCore * slowdown;
  // A step takes as long as the multiplying of all overlapped groups, or as one group's loads.
  const auto wave = [&](int64_t count) {
    const auto groups = static_cast<double>(count);
    const double step = std::hypot(groups * step_work, kLoadCycles + step_work / 4);
    return count == 0 ? 0 : (steps + 0.6) * step + groups * area * tiling.slices / 15;
  };
  const int64_t per_core = parts(tile_count(tiling, size) * tiling.splits, gpu.cores);
  const int64_t waves = per_core / candidate.overlap;
  const double cycles = kDispatchCycles + static_cast<double>(waves) * wave(candidate.overlap) +
                        wave(per_core % candidate.overlap);
  if (tiling.splits == 1) return cycles;
  return cycles +
         streaming_cycles(4 * size.batches * size.rows * size.columns * tiling.splits, gpu);
}

struct Estimate {
  Tiling tiling = {};
  double cycles = INFINITY;
};

Estimate best_staged(const ProductSize& size, const Capabilities& gpu) {
  constexpr int64_t kMostSplits = 32, kLeastSplitDepth = 64;
  Estimate best;
  for (Candidate candidate : candidates_for(size, gpu)) {
    Tiling& tiling = candidate.tiling;
    if (tiling.workgroup_bytes() > gpu.workgroup_bytes) continue;
    const int64_t most_splits = std::clamp<int64_t>(
        size.depth / std::max<int64_t>(kLeastSplitDepth, tiling.step_depth()), 1, kMostSplits);
    for (const int groups_per_core : {0, 1, 2, 3, 4, 6}) {
      const int64_t splits = int64_t{groups_per_core} * gpu.cores / tile_count(tiling, size);
      tiling.splits = static_cast<int>(std::clamp<int64_t>(splits, 1, most_splits));
      const double cycles = cycles_of(candidate, size, gpu);
      if (cycles < best.cycles) best = {tiling, cycles};
    }
  }
  return best;
}

}  // namespace

int Tiling::workgroup_bytes() const {
  if (lanes > 1) {
    const int operands = rows() * (step_depth() / 8 + 1) + step_depth() * (columns() / 8 + 1);
    return std::max(operands, down * 16 * (columns() / 4 + 1)) * kQuadBytes;
  }
  if (!staged) return slices == 1 ? 0 : threads() * thread_rows * kQuadBytes;
  const int a_quads = step_depth() / 4 * (rows() + a_padding());
  return (a_quads + slices * b_rows() * columns() / 4) * kQuadBytes;
}

std::string Tiling::name() const {
  std::string name = text("{} {}x{}",
                          lanes > 1 ? "by matrices"
                          : staged  ? "tiled"
                                    : "direct",
                          rows(), columns());
  if (slices > 1) name += text(" slices {}", slices);
  if (splits > 1) name += text(" split {}", splits);
  return name;
}

std::vector<Tiling> staged_tilings(bool halves, const Capabilities& gpu) {
  std::vector<Tiling> tilings;
  for (const Candidate& candidate : candidates_for({.halves = halves}, gpu)) {
    tilings.push_back(candidate.tiling);
  }
  return tilings;
}

Tiling choose_tiling(const ProductSize& size, const Capabilities& gpu) {
  const bool thin = size.rows <= 8 || size.columns <= 8 || size.depth <= 16;
  return thin ? direct_tiling(size, gpu) : best_staged(size, gpu).tiling;
}

double product_cycles(const ProductSize& size, const Capabilities& gpu) {
  return best_staged(size, gpu).cycles;
}

double streaming_cycles(int64_t bytes, const Capabilities& gpu) {
  return kDispatchCycles + 3 * kLoadCycles +
         static_cast<double>(bytes) / (kBytesPerCycleAndCore * gpu.cores);
}

}  // namespace sanderling::webgpu
