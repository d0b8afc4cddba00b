#include "base/thread_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>

namespace sanderling {
namespace {

TEST(ThreadPool, RunsEachTaskOnce) {
  for (int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int round = 0; round < 300; ++round) {
      const int count = round % 37;
      std::vector<int> calls(count);
      pool.run(count, [&](int64_t task, int) { ++calls[task]; });
      ASSERT_EQ(calls, std::vector<int>(count, 1));
    }
  }
}

TEST(ThreadPool, TasksThatOverlapHaveDifferentThreadNumbers) {
  ThreadPool pool(4);
  std::vector<std::atomic<int>> busy(pool.size());
  pool.run(200, [&](int64_t, int thread) {
    EXPECT_EQ(busy.at(thread)++, 0);
    std::this_thread::yield();
    --busy.at(thread);
  });
}

TEST(ThreadPool, UsesNoMoreThreadsThanItsWidth) {
  ThreadPool pool(4);
  for (const int width : {2, 4, 1, 3}) {
    pool.set_width(width);
    // Each task waits for the others, so it takes that many threads.
    std::atomic<int> arrived = 0;
    pool.run(width, [&](int64_t, int) {
      for (++arrived; arrived < width;) std::this_thread::yield();
    });
    EXPECT_EQ(arrived, width);
  }
  pool.set_width(1);
  pool.run(100, [](int64_t, int thread) { EXPECT_EQ(thread, 0); });
}

TEST(ThreadPool, OneThreadIsTheCallers) {
  ThreadPool pool(1);
  const std::thread::id caller = std::this_thread::get_id();
  pool.run(9, [&](int64_t, int) { EXPECT_EQ(std::this_thread::get_id(), caller); });
}

TEST(ThreadPool, WakesThreadsThatSleep) {
  ThreadPool pool(3);
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> started = 0;
    pool.run(3, [&](int64_t, int) {  // ends only if all three run at once
      for (++started; started < 3;) std::this_thread::yield();
    });
    EXPECT_EQ(started, 3);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST(ThreadPool, CarriesAnExceptionBackAndStaysUsable) {
  for (int threads : {1, 3}) {
    ThreadPool pool(threads);
    const auto failing = [](int64_t task, int) {
      if (task % 7 == 6) throw std::length_error("a task failed");
    };
    EXPECT_THROW(pool.run(30, failing), std::length_error);
    std::atomic<int64_t> sum = 0;
    pool.run(10, [&](int64_t task, int) { sum += task; });
    EXPECT_EQ(sum, 45);
  }
}

TEST(ThreadPool, HasAThreadForEachCoreByDefault) {
  EXPECT_GE(available_cores(), 1);
  EXPECT_EQ(ThreadPool().size(), available_cores());
}

}  // namespace
}  // namespace sanderling
