#include "gpu/kernels/attention.h"

#include <algorithm>
#include <bit>

#include "providers/webgpu/dialect.h"
#include "providers/webgpu/kernels/attention_survey.h"
#include "providers/webgpu/kernels/product.h"
#include "runtime/caches.h"

namespace sanderling::webgpu {
namespace {

constexpr int kJoinThreads = 64;
constexpr int kQuadBytes = 16, kFloatBytes = 4;

/// A workgroup's threads are `down` by `across`. Each scores four keys for `thread_rows` queries.
struct Block {
  int thread_rows, down, across;
  /// It is chosen only if that makes this many workgroups for each core.
  double least_load;

  int queries() const { return thread_rows * down; }
  int keys() const { return 4 * across; }
  int threads() const { return down * across; }
  int workgroup_bytes(int key_quads, int value_quads) const {
    const int operands = key_quads * (queries() + keys() + 2) + keys() * padded(value_quads);
    return kQuadBytes * operands + exchange_bytes();
  }
  int padded(int value_quads) const {
    return static_cast<int>(parts(value_quads, across)) * across;
  }
  /// For each query, a thread leaves a quad of weights and a float for the others.
  int exchange_bytes() const { return (kQuadBytes + kFloatBytes) * queries() * (across + 1); }
};

/// From the most work for each workgroup to the least.
constexpr Block kBlocks[] = {{2, 32, 8, 4}, {2, 16, 8, 0.5}, {1, 16, 8, 0}, {1, 16, 4, 0}};
/// The same for heads that pass through workgroup memory in slices of so many quads.
constexpr Block kWideBlocks[] = {{4, 16, 16, 1}, {2, 16, 16, 0.5}, {1, 16, 16, 0}};
constexpr int kSliceQuads = 8;

/// With matrices a workgroup's subgroups are `down` by `across`.
struct Grid {
  int down, across;
  /// As in a Block.
  double least_load;
};
/// The second has twice the threads for each query, which pays until the GPU is full.
constexpr Grid kGrids[] = {{4, 1, 4}, {2, 2, 0.25}, {4, 1, 0.25}};
/// The keys in a block, and the largest head whose queries and sums a subgroup keeps in registers.
constexpr int kMatrixKeys = 32, kMostMatrixQuads = 32;

class Attention : AttentionPlanner {
 public:
  explicit Attention(Kernel& kernel) : AttentionPlanner(kernel) {}

  void plan() {
    kernel_.may_race = !kernel_.op<op::Attention>().ragged;
    if (!has_many_queries() || key_quads_ == 0) return plan_rows();
    if (const Grid* grid = choose_grid()) return plan_matrices(*grid);
    const auto whole_bytes = [&](const Block& block) {
      return block.workgroup_bytes(key_quads_, value_quads_);
    };
    const auto sliced_bytes = [&](const Block& block) {
      return kQuadBytes * tile_quads(block) + block.exchange_bytes();
    };
    if (const Block* block = choose(kBlocks, whole_bytes)) return plan_blocks(*block);
    const Block* block = choose(kWideBlocks, sliced_bytes);
    block ? plan_wide(*block) : plan_rows();
  }

 private:
  /// Null if the heads are too large for workgroup memory, or their sums for a thread's registers.
  const Block* choose(std::span<const Block> blocks,
                      const std::function<int(const Block&)>& bytes_of) const {
    constexpr int kMostQuadsOfSums = 32;
    const int64_t queries = typical(shape_[1]), heads = typical(all_heads());
    for (const Block& block : blocks.last(kernel_.gpu.software ? 1 : blocks.size())) {
      const int64_t groups = heads * parts(queries, block.queries());
      if (bytes_of(block) <= kernel_.gpu.workgroup_bytes &&
          block.thread_rows * parts(value_quads_, block.across) <= kMostQuadsOfSums &&
          static_cast<double>(groups) >= block.least_load * kernel_.gpu.cores) {
        return &block;
      }
    }
    return nullptr;
  }

  /// In so many whole matrices at a time, of either size.
  static int octets_of(int quads, int matrices = 1) {
    return 2 * matrices * static_cast<int>(parts(quads, 4 * int64_t{matrices}));
  }

  bool suits(const Grid& grid) const {
    const Capabilities& gpu = kernel_.gpu;
    const auto& [rows, columns, depth, lanes, cooperative] = gpu.matrices;
    const int queries = grid.down * rows, threads = grid.down * grid.across * lanes;
    const int key_pitch = octets_of(key_quads_) + 1;
    const int value_pitch = octets_of(value_quads_, grid.across) + 1;
    const int keys_or_weights = std::max(kMatrixKeys * key_pitch, queries * (kMatrixKeys / 8 + 1));
    const int operands = std::max(keys_or_weights + kMatrixKeys * value_pitch, queries * key_pitch);
    const int bytes =
        kQuadBytes * (operands + queries * (kMatrixKeys / 4 + 1)) + kFloatBytes * (threads + 4);
    const int64_t groups = typical(all_heads()) * parts(typical(shape_[1]), queries);
    // Each thread takes whole octets of a query's scores.
    return lanes >= rows && threads / queries <= kMatrixKeys / 8 &&
           threads <= gpu.workgroup_threads && bytes <= gpu.workgroup_bytes &&
           static_cast<double>(groups) >= grid.least_load * gpu.cores;
  }

  /// Null if matrices cannot do it, or there are so few workgroups that smaller ones do better.
  const Grid* choose_grid() const {
    const auto is_half = [&](int operand) { return kernel_.operand(operand).dtype == DType::F16; };
    if (!kernel_.gpu.gains_by_matrices() || !is_half(0) || !is_half(1) || !is_half(2) ||
        value_quads_ == 0 || std::max(key_quads_, value_quads_) > kMostMatrixQuads)
      return nullptr;
    const Grid* found = std::ranges::find_if(kGrids, [&](const Grid& grid) { return suits(grid); });
    return found == std::end(kGrids) ? nullptr : found;
  }

  void plan_matrices(const Grid& grid) {
    const auto& [rows, columns, depth, lanes, cooperative] = kernel_.gpu.matrices;
    const int queries = grid.down * rows, threads = grid.down * grid.across * lanes;
    const int key_octets = octets_of(key_quads_);
    const int value_octets = octets_of(value_quads_, grid.across);
    use_matrices(code_);
    for (const int operand : {0, 1, 2}) {
      read_operand(code_, text("halves{}", operand), kernel_.operand(operand),
                   {{0}, {1}, {2}, {3}});
    }
    code_.set_size("all_heads", all_heads());
    code_.set("down", grid.down);
    code_.set("across", grid.across);
    code_.set("block_keys", kMatrixKeys);
    code_.set("key_octets", key_octets);
    code_.set("value_octets", value_octets);
    code_.set("q_loads", parts(queries * key_octets, threads));
    code_.set("k_loads", parts(kMatrixKeys * key_octets, threads));
    code_.set("v_loads", parts(kMatrixKeys * value_octets, threads));
    code_.set("thread_octets", kMatrixKeys / 8 / (threads / queries));
    code_.set("key_matrices", 8 * key_octets / depth);
    code_.set("value_matrices", 8 * value_octets / columns / grid.across);
    code_.set("block_matrices", kMatrixKeys / columns / grid.across);
    code_.set("weight_matrices", kMatrixKeys / depth);
    dispatch_blocks(queries, kMatrixKeys, threads, "attention_matrices");
    kernel_.name += " by matrices";
  }

  void dispatch_blocks(int queries, int keys, int threads, std::string_view file) {
    const std::optional<Resource> needed = survey_keys(kernel_, queries);
    code_.set("needed", needed ? code_.bind(*needed, "vec2u", Use::Read) : "");
    AttentionPlanner::dispatch_blocks(queries, keys, threads, file);
    if (needed) kernel_.name += " surveyed";
  }

  void describe(const Block& block) {
    code_.set("thread_rows", block.thread_rows);
    code_.set("down", block.down);
    code_.set("across", block.across);
    code_.set("thread_quads", parts(value_quads_, block.across));
    code_.set_size("all_heads", all_heads());
  }

  /// Room for a slice of the queries and keys, or for the values of at least four keys.
  int tile_quads(const Block& block) const {
    return std::max(kSliceQuads * (block.queries() + block.keys() + 1),
                    4 * block.padded(value_quads_));
  }

  void plan_wide(const Block& block) {
    constexpr unsigned kMostFours = 4;
    const unsigned fours = tile_quads(block) / (4 * block.padded(value_quads_));
    describe(block);
    code_.set("slice_quads", kSliceQuads);
    code_.set("tile_quads", tile_quads(block));
    code_.set("staged_fours", std::min(std::bit_floor(fours), kMostFours));
    dispatch_blocks(block.queries(), block.keys(), block.threads(), "attention_wide");
    kernel_.name += " in slices";
  }

  void plan_blocks(const Block& block) {
    const auto per_thread = [&](int quads) { return parts(quads, block.threads()); };
    describe(block);
    code_.set("q_loads", per_thread(block.queries() * key_quads_));
    code_.set("k_loads", per_thread(block.keys() * key_quads_));
    code_.set("v_loads", per_thread(block.keys() * value_quads_));
    dispatch_blocks(block.queries(), block.keys(), block.threads(), "attention_blocks");
  }

  /// How many keys their buffer has room for. To choose by that keeps a kernel until a cache
  /// moves. A cache of fixed size counts as one that has just grown.
  Dim room_for_keys() const {
    const Layout keys = kernel_.operand(1).layout;
    const bool heads_first = keys.strides[1] == keys.shape[3] && !keys.strides[2].is_constant();
    if (!heads_first) return keys.shape[1];
    return min(floor_div(keys.strides[2], keys.shape[3]),
               keys.shape[1] + max(keys.shape[1], kLeastCacheRoom));
  }

  /// A second dispatch costs as much as a few blocks of keys.
  int choose_splits(int block_keys) const {
    constexpr int kMostSplits = 16, kBlocksWorthSplitting = 6;
    const Dim room = room_for_keys();
    if (!prefer_less(kBlocksWorthSplitting * block_keys, room)) return 1;
    const int64_t wanted = wanted_splits();
    int splits = 1;
    while (2 * splits <= std::min<int64_t>(wanted, kMostSplits) &&
           prefer_less(2 * splits * block_keys, room)) {
      splits *= 2;
    }
    return splits;
  }

  void plan_rows() {
    // A member of a team takes about two quads of each key.
    constexpr unsigned kLeastTeam = 4;
    const unsigned quads = std::max(key_quads_, value_quads_);
    const int across = static_cast<int>(std::bit_ceil(std::max((quads + 1) / 2, kLeastTeam)));
    const int teams = kRowThreads / across;
    code_.set("across", across);
    code_.set("teams", teams);
    code_.set("key_turns", parts(key_quads_, across));
    code_.set("value_turns", parts(value_quads_, across));
    dispatch_rows(choose_splits(4 * teams), kJoinThreads);
  }
};

void plan(Kernel& kernel) { Attention(kernel).plan(); }

std::optional<std::string> declines(const Node& node, const Capabilities&) {
  for (const int operand : {0, 2}) {
    if (decide_less(AttentionPlanner::kLargestHead, node.operands[operand].dim(3))) {
      return "its heads are too large";
    }
  }
  return std::nullopt;
}

}  // namespace

extern const KernelType kAttention = {.plan = plan, .declines = declines, .leads = true};

}  // namespace sanderling::webgpu
