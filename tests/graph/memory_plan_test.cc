#include "runtime/memory_plan.h"

#include <gtest/gtest.h>

#include <random>

namespace sanderling {
namespace {

TEST(MemoryPlan, AChainNeedsRoomForTwo) {
  const std::vector<Block> chain = {{64, 0, 1}, {64, 1, 2}, {64, 2, 3}, {64, 3, 4}};
  EXPECT_EQ(plan_arena(chain, 64).bytes, 128);
  EXPECT_EQ(plan_slots(chain).slot_bytes.size(), 2);
}

TEST(MemoryPlan, BlocksThatLiveTogetherNeverShare) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 200; ++trial) {
    // So many take another, quicker plan.
    std::vector<Block> blocks(trial == 0 ? 4200 : 20);
    for (Block& block : blocks) {
      const int first = static_cast<int>(random() % (blocks.size() * 3 / 4));
      block = {random() % 300, first, first + static_cast<int>(random() % 5)};
    }
    const ArenaPlan arena = plan_arena(blocks, 64);
    const SlotPlan slots = plan_slots(blocks);
    for (size_t i = 0; i < blocks.size(); ++i) {
      const size_t end = arena.offsets[i] + blocks[i].bytes;
      ASSERT_EQ(arena.offsets[i] % 64, 0);
      ASSERT_LE(end, arena.bytes);
      ASSERT_LE(blocks[i].bytes, slots.slot_bytes[slots.slots[i]]);
      for (size_t j = 0; j < i; ++j) {
        if (blocks[i].last_step < blocks[j].first_step) continue;
        if (blocks[j].last_step < blocks[i].first_step) continue;
        ASSERT_NE(slots.slots[i], slots.slots[j]);
        ASSERT_TRUE(end <= arena.offsets[j] ||
                    arena.offsets[j] + blocks[j].bytes <= arena.offsets[i]);
      }
    }
  }
}

}  // namespace
}  // namespace sanderling
