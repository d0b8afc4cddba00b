// Runs that go side by side, and runs that do not wait.
#include <gmock/gmock.h>

#include <thread>

#include "api/expect_error.h"
#include "api/tiny_models.h"

namespace sanderling {
namespace {

using testing::Each;

std::map<std::string, Tensor> ids(int64_t count, int32_t id) {
  return {{"ids", Tensor::copy_of(std::vector(count, id), {count})}};
}

void expect_rows(const Tensor& y, int64_t count, int32_t id) {
  const Tensor on_cpu = y.to({});
  EXPECT_THAT(on_cpu.shape(), testing::ElementsAre(count, kTableSize));
  EXPECT_THAT(on_cpu.elements<float>(), Each(float(kTableSize * id)));
}

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) threads.emplace_back(work, thread);
}

class Threads : public testing::TestWithParam<std::string> {
 protected:
  static Session open(SessionOptions options = {}) {
    options.providers = {{GetParam()}};
    options.config["session.max_concurrent_runs"] = "4";
    if (GetParam() != "cpu") options.config["session.disable_cpu_ep_fallback"] = "1";
    const std::string model = lookup_model();
    return Session(std::as_bytes(std::span(model)), options);
  }
};

class NotWaiting : public Threads {
 protected:
  static Tensor start(Session& session, const std::map<std::string, Tensor>& inputs) {
    return session.run(inputs, {.output_devices = {{"y", session.device().device}}, .wait = false})
        .at(0);
  }
};

std::vector<std::string> and_cuda(std::vector<std::string> providers) {
  if (std::getenv("SANDERLING_TEST_CUDA")) providers.emplace_back("cuda");
  return providers;
}

const auto kByName = [](const auto& info) { return info.param; };
INSTANTIATE_TEST_SUITE_P(, Threads, testing::ValuesIn(and_cuda({"cpu", "webgpu"})), kByName);
INSTANTIATE_TEST_SUITE_P(, NotWaiting, testing::ValuesIn(and_cuda({"webgpu"})), kByName);

TEST_P(Threads, ShareOnePlanAndOneCopyOfTheWeights) {
  const auto work = [](Session& session, int thread) {
    for (int run = 0; run < 40; ++run) {
      const int64_t count = 2 + (run * 37 + thread * 11) % 300;
      expect_rows(session.run(ids(count, thread + run)).at(0), count, thread + run);
    }
  };
  Session alone = open(), shared = open({.threads = 4});
  for (int thread = 0; thread < 6; ++thread) work(alone, thread);
  on_threads(6, [&](int thread) { work(shared, thread); });
  EXPECT_EQ(shared.statistics().runs, 240);
  EXPECT_EQ(shared.statistics().compiles, alone.statistics().compiles);
  EXPECT_EQ(shared.statistics().weight_bytes, alone.statistics().weight_bytes);
  EXPECT_FALSE(shared.steps().empty());
}

TEST_P(Threads, EachHearsOnlyOfItsOwnFaults) {
  Session session = open();
  on_threads(4, [&](int thread) {
    for (int run = 0; run < 40; ++run) {
      if ((run + thread) % 2 == 0) {
        expect_rows(session.run(ids(9, run)).at(0), 9, run);
        continue;
      }
      expect_error(ErrorCode::InvalidArgument, std::to_string(7000 + thread).c_str(),
                   [&] { session.run(ids(9, 7000 + thread)); });
    }
  });
}

TEST_P(Threads, ShareTensorsThatStayOnTheDevice) {
  Session session = open();
  const Device device = session.device().device;
  const Tensor common = ids(50, 3).at("ids").to(device);
  on_threads(4, [&](int thread) {
    for (int run = 0; run < 30; ++run) {
      const int32_t id = run % 2 ? 3 : thread + run;
      const Tensor input = run % 2 ? common : ids(50, id).at("ids").to(device);
      const RunOptions options{.output_devices = {{"y", device}}, .wait = thread < 2};
      expect_rows(session.run({{"ids", input}}, options).at(0), 50, id);
    }
  });
}

TEST_P(Threads, ASessionRunsWhileAnotherIsInTheMiddleOfLoading) {
  Session running = open();
  int pauses = 0;
  const auto run_meanwhile = [&](uint64_t, uint64_t) {
    on_threads(1, [&](int) { expect_rows(running.run(ids(5, 2)).at(0), 5, 2); });
    ++pauses;
  };
  Session loading = open({.on_progress = run_meanwhile});
  expect_rows(loading.run(ids(3, 1)).at(0), 3, 1);
  EXPECT_GE(pauses, 2);
}

TEST_P(NotWaiting, GivesTheSameResultsHoweverManyAreInFlight) {
  Session session = open();
  expect_rows(start(session, ids(20, 1)), 20, 1);
  const uint64_t readbacks = session.statistics().readbacks;
  std::vector<Tensor> results;
  for (int run = 0; run < 10; ++run) results.push_back(start(session, ids(20, run)));
  EXPECT_EQ(session.statistics().readbacks, readbacks);
  for (int run = 10; run < 100; ++run) results.push_back(start(session, ids(20, run % 64)));
  for (int run = 0; run < 100; ++run) expect_rows(results[run], 20, run % 64);
}

TEST_P(NotWaiting, AnErrorComesWithItsOwnResultAndNamesTheNode) {
  Session session = open();
  const Tensor before = start(session, ids(4, 1));
  const Tensor bad = start(session, ids(4, 99));
  const Tensor after = start(session, ids(4, 2));
  expect_rows(session.run(ids(4, 3)).at(0), 4, 3);
  expect_rows(before, 4, 1);
  expect_rows(after, 4, 2);
  const char* words = "node 'rows' (Gather): index 99";
  expect_error(ErrorCode::InvalidArgument, words, [&] { bad.wait(); });
  expect_error(ErrorCode::InvalidArgument, words, [&] { bad.to({}); });
  expect_error(ErrorCode::InvalidArgument, words, [&] { after.assign(bad); });
}

TEST_P(NotWaiting, AnErrorFollowsWhatIsMadeOfTheResult) {
  Session first = open();
  const std::string model = model_of([](pbf_writer& graph) {
    write_node({graph, 1}, "Neg", {"x"}, "y");
    write_value({graph, 11}, "x", DType::F32, false);
    write_value({graph, 12}, "y", DType::F32, false);
  });
  Session second(std::as_bytes(std::span(model)), {.providers = {{GetParam()}}});
  const Tensor bad = start(first, ids(4, 99));
  const Tensor made = start(second, {{"x", start(second, {{"x", bad}})}});
  expect_error(ErrorCode::InvalidArgument, "'rows'", [&] { made.to({}); });
  expect_error(ErrorCode::InvalidArgument, "'rows'", [&] { second.run({{"x", bad}}); });
  const Tensor good = start(first, ids(4, 5));
  expect_rows(start(second, {{"x", start(second, {{"x", good}})}}), 4, 5);
}

TEST_P(NotWaiting, ATargetIsGoodAgainOnceItIsOverwritten) {
  Session session = open();
  const Tensor target = Tensor(DType::F32, {4, kTableSize}).to(session.device().device);
  RunOptions options{.output_tensors = {{"y", target}}, .wait = false};
  for (const bool waits : {false, true}) {
    options.wait = false;
    session.run(ids(4, 99), options);
    expect_error(ErrorCode::InvalidArgument, "index 99", [&] { target.wait(); });
    options.wait = waits;
    session.run(ids(4, 6), options);
    expect_rows(target, 4, 6);
  }
}

TEST_P(NotWaiting, StillWaitsForWhatComesBackToTheHost) {
  Session session = open();
  expect_rows(session.run(ids(4, 7), {.wait = false}).at(0), 4, 7);
  expect_error(ErrorCode::InvalidArgument, "index 99",
               [&] { session.run(ids(4, 99), {.wait = false}); });
}

}  // namespace
}  // namespace sanderling
