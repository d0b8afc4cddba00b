#include "runtime/memory_plan.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

namespace sanderling {
namespace {

bool overlap(const Block& a, const Block& b) {
  return a.first_step <= b.last_step && b.first_step <= a.last_step;
}

/// Large blocks are placed first, and small ones fill the gaps that they leave.
std::vector<size_t> largest_first(std::span<const Block> blocks) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return blocks[i].bytes; });
  return order;
}

/// The tight plans look at each pair of blocks.
constexpr size_t kMostBlocksForTightPlans = 4096;

/// In the order of their first steps, each block takes the smallest free slot that it fits.
SlotPlan plan_slots_in_turn(std::span<const Block> blocks) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return blocks[i].first_step; });
  SlotPlan plan{std::vector<int>(blocks.size())};
  std::multimap<uint64_t, int> free;  // by size
  std::multimap<int, int> taken;      // by the tenant's last step
  for (const size_t index : order) {
    const Block& block = blocks[index];
    while (!taken.empty() && taken.begin()->first < block.first_step) {
      const int slot = taken.extract(taken.begin()).mapped();
      free.emplace(plan.slot_bytes[slot], slot);
    }
    const auto fitting = free.lower_bound(block.bytes);
    int& slot = plan.slots[index];
    if (fitting == free.end()) {
      slot = static_cast<int>(plan.slot_bytes.size());
      plan.slot_bytes.push_back(block.bytes);
    } else {
      slot = free.extract(fitting).mapped();
    }
    taken.emplace(block.last_step, slot);
  }
  return plan;
}

ArenaPlan end_to_end(const SlotPlan& slots, size_t alignment) {
  ArenaPlan plan;
  std::vector<uint64_t> starts;
  for (const uint64_t bytes : slots.slot_bytes) {
    starts.push_back(plan.bytes);
    plan.bytes += (bytes + alignment - 1) / alignment * alignment;
  }
  for (const int slot : slots.slots) plan.offsets.push_back(starts[slot]);
  return plan;
}

}  // namespace

ArenaPlan plan_arena(std::span<const Block> blocks, size_t alignment) {
  if (blocks.size() > kMostBlocksForTightPlans)
    return end_to_end(plan_slots_in_turn(blocks), alignment);
  ArenaPlan plan{std::vector<uint64_t>(blocks.size())};
  std::vector<size_t> placed;  // by offset
  for (const size_t block : largest_first(blocks)) {
    uint64_t offset = 0;
    for (const size_t other : placed) {
      if (!overlap(blocks[block], blocks[other])) continue;
      if (offset + blocks[block].bytes <= plan.offsets[other]) break;
      const uint64_t end = plan.offsets[other] + blocks[other].bytes;
      offset = std::max(offset, (end + alignment - 1) / alignment * alignment);
    }
    plan.offsets[block] = offset;
    plan.bytes = std::max(plan.bytes, offset + blocks[block].bytes);
    const auto offset_of = [&](size_t other) { return plan.offsets[other]; };
    placed.insert(std::ranges::upper_bound(placed, offset, {}, offset_of), block);
  }
  return plan;
}

SlotPlan plan_slots(std::span<const Block> blocks) {
  if (blocks.size() > kMostBlocksForTightPlans) return plan_slots_in_turn(blocks);
  SlotPlan plan{std::vector<int>(blocks.size())};
  std::vector<std::vector<Block>> tenants;
  for (const size_t block : largest_first(blocks)) {
    const auto is_free = [&](const std::vector<Block>& slot) {
      return std::ranges::none_of(slot, [&](auto& other) { return overlap(blocks[block], other); });
    };
    const auto slot = std::ranges::find_if(tenants, is_free) - tenants.begin();
    if (slot == std::ssize(tenants)) {
      tenants.emplace_back();
      plan.slot_bytes.push_back(blocks[block].bytes);
    }
    tenants[slot].push_back(blocks[block]);
    plan.slots[block] = static_cast<int>(slot);
  }
  return plan;
}

uint64_t with_headroom(uint64_t bytes) {
  constexpr uint64_t kLeastStep = 16 << 10;
  const uint64_t step = std::max(std::bit_floor(bytes) / 4, kLeastStep);
  return (bytes + step - 1) / step * step;
}

}  // namespace sanderling
