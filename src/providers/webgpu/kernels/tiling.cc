#include "providers/webgpu/kernels/tiling.h"

#include <bit>
#include <cmath>
#include <vector>

#include "base/fail.h"
#include "gpu/kernel.h"

namespace sanderling::webgpu {
namespace {

using gpu::parts;

constexpr int kQuad = 4, kQuadBytes = 16, kFloatBytes = 4;
/// A product is thin if it has no more rows or columns than this, or no more depth than that.
constexpr int kThinSide = 8, kShortDepth = 16;

/// The power of two that covers `count`, up to `most`.
int covering(int64_t count, int most) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(count, 1, most)));
}

int64_t tile_count(const Tiling& tiling, const ProductSize& size) {
  return size.batches * parts(size.rows, tiling.rows()) * parts(size.columns, tiling.columns());
}

/// Bytes leave a small product too few words to give every core a staged tile.
bool is_tiny(const ProductSize& size, const Capabilities& gpu) {
  constexpr double kWordsPerCore = 40000;
  const auto outputs = static_cast<double>(size.batches * size.rows * size.columns);
  return size.bytes && outputs * static_cast<double>(size.depth) < kWordsPerCore * gpu.cores;
}

/// For a thin product, whose time goes into loads. It starts from a workgroup that reads whole
/// cache lines, and then gives more threads to the depth.
Tiling direct_tiling(const ProductSize& size, const Capabilities& gpu) {
  constexpr int kMostThreadRows = 4;
  // The quads of columns in a tile: the most for one row of threads, for several, and the least.
  constexpr int kWideAcross = 16, kUsualAcross = 8, kNarrowAcross = 4;
  // The threads of a workgroup without teams, of one team, and of all teams where tiles are many.
  constexpr int kShallowThreads = 128, kTeamThreads = 64, kUsualThreads = 256;
  // Neighbouring teams read neighbouring parts of a row, so there are always a few.
  constexpr int kLeastTeams = 4;
  // Teams are doubled only while each has more of the depth than this.
  const int64_t worth_sharing = is_tiny(size, gpu) ? 6 : 12;

  const bool few_rows = size.rows <= kMostThreadRows;
  Tiling tiling{
      .thread_rows = covering(size.rows, kMostThreadRows),
      .thread_quads = 1,
      .down = 1,
      .across = covering(parts(size.columns, kQuad), few_rows ? kWideAcross : kUsualAcross),
      .teams = 1,
      .team_depth = kQuad};
  const int64_t rows_of_threads = parts(size.rows, tiling.thread_rows);
  if (size.depth <= kShortDepth) {
    // One step takes the whole depth, so there is nothing for teams to share.
    tiling.team_depth = std::max(kQuad, covering(size.depth, kShortDepth));
    tiling.down = covering(rows_of_threads, kShallowThreads / tiling.across);
    // Until the GPU is full, the time is that of one thread, and much of that is its epilogue.
    while (!few_rows && tiling.thread_rows > 1 && tile_count(tiling, size) < 2 * gpu.cores)
      tiling.thread_rows /= 2;
    return tiling;
  }
  tiling.teams = kLeastTeams;
  tiling.down = covering(rows_of_threads, kTeamThreads / tiling.across);
  // Tiles shrink until each core has one.
  while (tile_count(tiling, size) < gpu.cores && tiling.down > 1) tiling.down /= 2;
  while (tile_count(tiling, size) < gpu.cores && tiling.across > kNarrowAcross) tiling.across /= 2;

  // A core with few workgroups needs large ones to hide its loads. Each thread's sums must fit
  // workgroup memory, where the teams add them up.
  const bool few_tiles = tile_count(tiling, size) <= 2 * gpu.cores;
  const int threads = std::min(few_tiles ? gpu.workgroup_threads : kUsualThreads,
                               gpu.workgroup_bytes / (kQuadBytes * tiling.thread_rows));
  while (2 * tiling.threads() <= threads && worth_sharing * tiling.teams < size.depth) {
    tiling.teams *= 2;
  }
  return tiling;
}

// The constants of the estimate below were fitted to timings of some hundred products, under each
// candidate, on a Hopper GPU. On those, its choice is on average 2 to 4% slower than the best.
constexpr double kLoadCycles = 650;
constexpr double kMultipliersPerCore = 128;
/// If the steps overshoot the depth, every load is checked.
constexpr double kRaggedSlowdown = 1.08;
/// For an element of `a` that a thread looks up by itself.
constexpr double kGatherCycles = 82;
/// A dispatch that only moves bytes waits for about this many loads in a row.
constexpr double kStreamingLoads = 3;

/// In cycles, unless it says otherwise.
struct Costs {
  double load;
  /// The share of a step's work that a workgroup cannot overlap with its own loads.
  double exposed_work;
  /// What the first loads cost, in steps: no multiplying hides them.
  double starting_steps;
  /// What it costs to stage an element, in multiplications.
  double staging;
  /// At the end of a tile: how fast a core adds up and stores sums, and the wait for each quad that
  /// a subgroup holds.
  double sums_per_cycle, ending;
  /// So many of the loads that add up splits take no time of their own.
  double hidden_loads;
};
constexpr Costs kThreadCosts = {kLoadCycles, 0.25, 0.6, 0, 15, 0, 0};
constexpr Costs kMatrixCosts = {815, 0.24, 0, 8.6, 7.4, 9.2, 2};

struct Candidate {
  Tiling tiling;
  /// Cycles for each that would be enough to multiply.
  double slowdown;
  /// How many such workgroups a core overlaps.
  int overlap;
};

/// A tiling here is {thread rows, thread quads, down, across, teams, team depth, staged}.
constexpr Candidate kCandidates[] = {
    {{8, 2, 16, 8, 1, 16, true}, 1.36, 3}, {{8, 2, 8, 16, 1, 16, true}, 1.31, 3},
    {{6, 2, 8, 16, 1, 16, true}, 1.47, 3}, {{8, 1, 8, 16, 1, 16, true}, 1.54, 5},
    {{8, 1, 4, 16, 4, 16, true}, 1.69, 2}, {{4, 1, 16, 8, 1, 16, true}, 1.64, 7},
    {{4, 1, 8, 8, 2, 16, true}, 1.70, 3},  {{4, 1, 4, 8, 4, 16, true}, 2.09, 6},
    {{4, 1, 4, 8, 8, 16, true}, 2.13, 1},  {{4, 1, 4, 4, 16, 16, true}, 3.16, 3},
    {{2, 1, 8, 8, 2, 16, true}, 1.95, 5},
};

/// For a GPU whose subgroups multiply matrices. These go on with {stages, round columns}.
constexpr Tiling kMatrixTilings[] = {
    {64, 16, 2, 2, 1, 32, true, 2, 32}, {48, 16, 2, 2, 1, 32, true, 2, 32},
    {64, 12, 2, 2, 1, 32, true, 2, 48}, {48, 12, 2, 2, 1, 32, true, 2, 48},
    {32, 12, 2, 2, 1, 64, true, 2, 16}, {32, 8, 4, 2, 1, 64, true, 1, 32},
    {32, 8, 2, 2, 1, 64, true, 1, 32},  {32, 8, 2, 2, 1, 32, true, 2, 32},
    {32, 8, 1, 2, 2, 32, true, 1, 32},  {32, 8, 1, 2, 4, 32, true, 1, 32},
    {16, 8, 2, 2, 1, 64, true, 1, 32},  {16, 8, 4, 1, 1, 32, true, 1, 32},
    {16, 8, 2, 1, 4, 32, true, 1, 16},  {16, 8, 1, 1, 8, 32, true, 1, 32},
    {16, 4, 1, 1, 8, 32, true, 1, 16},
};

Candidate with_matrices(Tiling tiling, bool blocked, const Capabilities& gpu) {
  constexpr double kSlowdown = 0.094;
  constexpr int kCoreRegisters = 65536, kOtherRegisters = 75;
  // Natively the queue only computes. One that can also draw leaves a core half of this memory.
  const int core_bytes = gpu.matrices.cooperative ? 100 << 10 : 48 << 10;
  const int most_bytes = std::min(gpu.workgroup_bytes, core_bytes / 2);
  tiling.lanes = gpu.matrices.lanes;
  for (const auto& [part, least] : {std::pair(&Tiling::round_columns, 16), {&Tiling::stages, 1}}) {
    if (tiling.workgroup_bytes(gpu, blocked) > most_bytes) tiling.*part = least;
  }
  const int registers = tiling.teams * tiling.rows() * tiling.columns() +
                        (tiling.rows() + tiling.columns()) * tiling.step_depth() / 2 +
                        tiling.threads() * kOtherRegisters;
  const int overlap =
      std::min(core_bytes / tiling.workgroup_bytes(gpu, blocked), kCoreRegisters / registers);
  return {tiling, kSlowdown, std::max(overlap, 1)};
}

std::vector<Candidate> candidates_for(const ProductSize& size, const Capabilities& gpu) {
  constexpr int kLeastGatheredDepth = 64;
  std::vector<Candidate> candidates(std::begin(kCandidates), std::end(kCandidates));
  if (!size.halves || !gpu.gains_by_matrices() ||
      (size.gathers && size.depth < kLeastGatheredDepth))
    return candidates;
  for (const Tiling& tiling : kMatrixTilings) {
    const Candidate candidate = with_matrices(tiling, size.blocked, gpu);
    if (candidate.tiling.threads() <= gpu.workgroup_threads) candidates.push_back(candidate);
  }
  return candidates;
}

double cycles_of(const Candidate& candidate, const ProductSize& size, const Capabilities& gpu) {
  const Tiling& tiling = candidate.tiling;
  const Costs& costs = tiling.lanes > 1 ? kMatrixCosts : kThreadCosts;
  const double area = tiling.rows() * tiling.columns();
  const int64_t stride = int64_t{tiling.step_depth()} * tiling.splits;
  const auto steps = static_cast<double>(parts(size.depth, stride));
  const double multiplying =
      area * candidate.slowdown * (size.depth % stride == 0 ? 1 : kRaggedSlowdown);
  const double staging = costs.staging * (tiling.rows() + tiling.columns());
  const double gathering = size.gathers ? kGatherCycles * tiling.rows() / tiling.threads() : 0;
  const double step_work =
      tiling.step_depth() * ((multiplying + staging) / kMultipliersPerCore + gathering);
  const double ending = costs.ending * tiling.thread_rows * tiling.thread_quads;
  // A step takes as long as the work of all overlapped groups, or as one group's loads.
  const auto wave = [&](int64_t count) {
    const auto groups = static_cast<double>(count);
    const double step = std::hypot(groups * step_work, costs.load + costs.exposed_work * step_work);
    return count == 0 ? 0
                      : (steps + costs.starting_steps) * step +
                            groups * area * tiling.teams / costs.sums_per_cycle + ending;
  };
  // A core runs its workgroups in waves of `overlap`, and then those that are left.
  const int64_t per_core = parts(tile_count(tiling, size) * tiling.splits, gpu.cores);
  const int64_t waves = per_core / candidate.overlap;
  const double cycles = gpu.dispatch_cycles + static_cast<double>(waves) * wave(candidate.overlap) +
                        wave(per_core % candidate.overlap);
  if (tiling.splits == 1) return cycles;
  const int64_t bytes = kFloatBytes * size.batches * size.rows * size.columns * tiling.splits;
  return cycles + streaming_cycles(bytes, gpu) - costs.hidden_loads * kLoadCycles;
}

struct Estimate {
  Tiling tiling = {};
  double cycles = INFINITY;
};

/// With the best of its splits.
Estimate estimate_of(Candidate candidate, const ProductSize& size, const Capabilities& gpu) {
  constexpr int64_t kMostSplits = 32, kLeastSplitDepth = 64;
  Estimate best;
  Tiling& tiling = candidate.tiling;
  const int64_t most_splits = std::clamp<int64_t>(
      size.depth / std::max<int64_t>(kLeastSplitDepth, tiling.step_depth()), 1, kMostSplits);
  // Only splits that give each core a whole number of workgroups are tried. Zero means none.
  for (const int groups_per_core : {0, 1, 2, 3, 4, 6}) {
    const int64_t splits = int64_t{groups_per_core} * gpu.cores / tile_count(tiling, size);
    tiling.splits = static_cast<int>(std::clamp<int64_t>(splits, 1, most_splits));
    const double cycles = cycles_of(candidate, size, gpu);
    if (cycles < best.cycles) best = {tiling, cycles};
  }
  return best;
}

Estimate best_staged(const ProductSize& size, const Capabilities& gpu, int rank = 0) {
  std::vector<Estimate> estimates;
  for (const Candidate& candidate : candidates_for(size, gpu)) {
    if (candidate.tiling.workgroup_bytes(gpu, size.blocked) > gpu.workgroup_bytes) continue;
    estimates.push_back(estimate_of(candidate, size, gpu));
  }
  for (;; --rank) {
    const auto best = std::ranges::min_element(estimates, {}, &Estimate::cycles);
    if (rank == 0 || estimates.size() == 1) return *best;
    estimates.erase(best);
  }
}

}  // namespace

int Tiling::workgroup_bytes(const Capabilities& gpu, bool blocked) const {
  if (lanes > 1) {
    // Rows of halves, each with a spare octet, and at the end rows of sums with a spare quad.
    constexpr int kOctet = 8;
    const int pitch = step_depth() / kOctet + 1;
    const int of_b = blocked ? columns() * pitch : step_depth() * (columns() / kOctet + 1);
    const int operands = stages * (rows() * pitch + of_b);
    const int sums = teams * down * gpu.matrices.rows * (across * round_columns / kQuad + 1);
    return (gpu.matrices.cooperative ? operands + sums : std::max(operands, sums)) * kQuadBytes;
  }
  if (!staged) return teams == 1 ? 0 : threads() * thread_rows * kQuadBytes;
  const int a_quads = step_depth() / kQuad * (rows() + a_padding());
  return (a_quads + teams * b_rows() * columns() / kQuad) * kQuadBytes;
}

std::string Tiling::name() const {
  std::string name = text("{} {}x{}",
                          lanes > 1 ? "by matrices"
                          : staged  ? "tiled"
                                    : "direct",
                          rows(), columns());
  if (teams > 1) name += text(" teams {}", teams);
  if (splits > 1) name += text(" split {}", splits);
  return name;
}

Tiling choose_tiling(const ProductSize& size, const Capabilities& gpu) {
  const bool thin = std::min(size.rows, size.columns) <= kThinSide || size.depth <= kShortDepth ||
                    is_tiny(size, gpu);
  return thin ? direct_tiling(size, gpu) : best_staged(size, gpu, gpu.rank).tiling;
}

Tiling draft_tiling(const ProductSize& size, const Capabilities& gpu) {
  constexpr Candidate kDraft = {{2, 1, 16, 8, 1, 8, true}, 3, 8};
  // About ten milliseconds, which is less than a shader takes to compile.
  constexpr double kMostCycles = 1.5e7;
  return cycles_of(kDraft, size, gpu) < kMostCycles ? kDraft.tiling : choose_tiling(size, gpu);
}

double product_cycles(const ProductSize& size, const Capabilities& gpu) {
  return best_staged(size, gpu).cycles;
}

double streaming_cycles(int64_t bytes, const Capabilities& gpu) {
  return gpu.dispatch_cycles + kStreamingLoads * kLoadCycles +
         static_cast<double>(bytes) / (gpu.bytes_per_cycle_and_core * gpu.cores);
}

}  // namespace sanderling::webgpu
