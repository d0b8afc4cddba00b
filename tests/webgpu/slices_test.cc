// How long runs are cut into submissions.
#include <gtest/gtest.h>

#include "api/expect_error.h"
#include "providers/webgpu/native/devices.h"
#include "providers/webgpu/queue.h"

namespace sanderling::webgpu {
namespace {

using namespace std::chrono_literals;

Load load_of(size_t dispatches, uint32_t groups_each) {
  return Load(std::vector<Command>(dispatches, {nullptr, groups_each, 1}));
}

TEST(Pacer, GoesByTheLatestWait) {
  Pacer pacer;
  EXPECT_TRUE(pacer.fits(load_of(16, 1000), 100));
  EXPECT_FALSE(pacer.fits(load_of(17, 1), 100));

  const Pacer::Clock::time_point start;
  pacer.on_submit(load_of(150, 10), start);
  pacer.on_submit(load_of(50, 10), start + 30ms);
  pacer.on_finished(start + 40ms);
  EXPECT_TRUE(pacer.fits(load_of(500, 10), 100));
  EXPECT_FALSE(pacer.fits(load_of(501, 1), 100));
  EXPECT_FALSE(pacer.fits(load_of(200, 26), 100));

  // A wait for no commands teaches nothing.
  pacer.on_submit({}, start + 1s);
  pacer.on_finished(start + 9s);
  EXPECT_TRUE(pacer.fits(load_of(500, 10), 100));
}

/// Each command adds one to a counter.
class Slices : public testing::Test {
 protected:
  static constexpr int kHour = 3'600'000;

  std::vector<Command> commands(size_t count) {
    const Shader shader{
        "@group(0) @binding(0) var<storage, read_write> count: u32;\n"
        "@compute @workgroup_size(1) fn main() { count++; }",
        {Access::Write}};
    const auto pipelines =
        queue.channel().create_pipelines({&shader, 1}, []() -> Task<> { co_return; }).get();
    const BufferRange range{memory->buffer_of(*counter).get(), 0, sizeof(uint32_t)};
    return {count, {queue.channel().create_bind_group(pipelines[0], {&range, 1}), 1, 1}};
  }

  uint32_t finish() {
    uint32_t count = 0;
    const Download download{counter.get(), std::as_writable_bytes(std::span(&count, 1))};
    queue.finish({&download, 1}).get();
    return count;
  }

  Counters counters;
  std::shared_ptr<GpuMemory> memory = std::static_pointer_cast<GpuMemory>(memory_of(0));
  GpuQueue queue{*memory, counters};
  std::shared_ptr<Buffer> counter = queue.allocate_lasting(sizeof(uint32_t));
};

TEST_F(Slices, AreSmallUntilARunHasBeenMeasured) {
  EXPECT_FALSE(queue.is_too_long(commands(100), 0));
  ASSERT_TRUE(queue.is_too_long(commands(100), kHour));
  queue.enqueue_in_slices(commands(100), kHour, nullptr).get();
  EXPECT_EQ(finish(), 100);
  EXPECT_EQ(counters.submits, 7);
  EXPECT_FALSE(queue.is_too_long(commands(100), kHour));
}

TEST_F(Slices, LetARunBeCancelled) {
  const Checkpoint cancel = []() -> Task<> {
    fail(ErrorCode::Cancelled, "enough");
    co_return;
  };
  expect_error(ErrorCode::Cancelled, "enough",
               [&] { queue.enqueue_in_slices(commands(100), kHour, &cancel).get(); });
  EXPECT_EQ(finish(), 16);
}

}  // namespace
}  // namespace sanderling::webgpu
