// Many threads at once. `make test-threads` runs these under TSan.
#include <gmock/gmock.h>

#include <algorithm>
#include <thread>

#include "sanderling/sanderling.h"

namespace sanderling {
namespace {

const std::filesystem::path kModel = "tests/training/released/model.onnx";
constexpr int kRounds = 40;

std::map<std::string, Tensor> batch_of(int64_t size) {
  return {{"x", Tensor::copy_of(std::vector<float>(size * 16, 0.5F), {size, 1, 4, 4})}};
}

class Load : public testing::TestWithParam<const char*> {
 protected:
  SessionOptions options() {
    SessionOptions options{.providers = {{GetParam()}}, .threads = 2};
    options.config["session.disable_cpu_ep_fallback"] =
        GetParam() == std::string("cpu") ? "0" : "1";
    options.on_log = [this](LogLevel, const std::string&) { ++messages_; };
    return options;
  }

  std::atomic<int> messages_ = 0;
};
INSTANTIATE_TEST_SUITE_P(, Load, testing::Values("cpu", "webgpu"),
                         [](const auto& test) { return test.param; });

TEST_P(Load, OneSessionRunsWhileOthersComeAndGo) {
  const size_t earlier = live_sessions().size();
  Session shared(kModel, options());
  const float expected = shared.run(batch_of(1))[0].elements<float>()[0];
  std::atomic<int> working = 0;
  std::vector<std::thread> threads;
  const auto repeat = [&](int rounds, const std::function<void(int)>& work) {
    ++working;
    threads.emplace_back([&working, rounds, work] {
      for (int round = 0; round < rounds; ++round) work(round);
      --working;
    });
  };

  for (int thread = 0; thread < 4; ++thread) {
    repeat(kRounds, [&, thread](int round) {
      std::vector<KernelTime> times;
      RunOptions how{.profile = round % 3 == 0 ? &times : nullptr};
      if (round % 2 == 0) how.output_devices["y"] = shared.device().device;
      const Tensor y = shared.run(batch_of(1 + (round + thread) % 7), how)[0].to({});
      EXPECT_NEAR(y.elements<float>()[0], expected, 1e-5);
      EXPECT_EQ(times.empty(), how.profile == nullptr);
    });
  }
  for (int thread = 0; thread < 2; ++thread) {
    repeat(kRounds / 4, [&](int) {
      const Tensor y = Session(kModel, options()).run(batch_of(2))[0];
      EXPECT_NEAR(y.elements<float>()[0], expected, 1e-5);
    });
  }
  repeat(2, [&](int) {
    TrainingSession training(kModel, {.loss = "y"}, options());
    training.train_step(batch_of(2));
    training.optimizer_step();
  });
  for (int round = 0; working > 0; ++round) {
    set_log_level(round % 2 ? std::optional(LogLevel::Verbose) : std::nullopt);
    const std::vector<LiveSession> live = live_sessions();
    EXPECT_TRUE(std::ranges::is_sorted(live, {}, &LiveSession::id));
    EXPECT_THAT(live.size() - earlier, testing::AllOf(testing::Ge(1), testing::Le(4)));
    EXPECT_FALSE(shared.steps().empty());
    EXPECT_GT(shared.statistics().runs, 0);
    std::this_thread::yield();
  }
  for (std::thread& thread : threads) thread.join();
  set_log_level(std::nullopt);

  ASSERT_EQ(live_sessions().size(), earlier + 1);
  EXPECT_EQ(live_sessions().back().model, kModel);
  EXPECT_EQ(live_sessions().back().statistics.runs, 1 + 4 * kRounds);
}

TEST_P(Load, TheLogLevelOfAllSessionsChangesAtOnce) {
  const Session quiet(kModel, options());
  EXPECT_EQ(messages_, 0);
  set_log_level(LogLevel::Info);
  const Session loud(kModel, options());
  set_log_level(std::nullopt);
  EXPECT_GT(messages_, 0);
}

}  // namespace
}  // namespace sanderling
