// Lets blocks of memory whose lifetimes do not overlap share space.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace sanderling {

struct Block {
  size_t bytes;
  int first_step, last_step;  // both included
};

/// It may be more than can be addressed.
struct ArenaPlan {
  std::vector<uint64_t> offsets;  // for each block
  uint64_t bytes = 0;
};

/// Places the blocks in one arena, for the CPU and CUDA.
ArenaPlan plan_arena(std::span<const Block> blocks, size_t alignment);

struct SlotPlan {
  std::vector<int> slots;          // for each block
  std::vector<size_t> slot_bytes;  // for each slot
};

/// Gives each block a whole buffer, for WebGPU, where a dispatch may not read and write one buffer.
SlotPlan plan_slots(std::span<const Block> blocks);

/// What to reserve for `bytes` that may grow, so that growth costs few binds: at most 25% or
/// 16 KB more.
uint64_t with_headroom(uint64_t bytes);

}  // namespace sanderling
