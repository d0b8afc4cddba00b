// Races, and what becomes of their results. Which kernel wins is not for a test to say.
#include <random>
#include <set>
#include <thread>

#include "providers/webgpu/memory.h"
#include "providers/webgpu/native/devices.h"
#include "providers/webgpu/rates.h"
#include "support/harness.h"

namespace sanderling::test {
namespace {

gpu::Tunings& tunings() { return static_cast<webgpu::GpuMemory&>(*webgpu::memory_of(0)).tunings; }

std::set<size_t> problems_in(const std::string& text) {
  std::set<size_t> problems;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) problems.insert(std::stoull(line));
  return problems;
}

/// Gives the problem of the next race to end.
size_t next_settled(const std::set<size_t>& earlier) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    for (const size_t problem : problems_in(tunings().text())) {
      if (!earlier.contains(problem)) return problem;
    }
  }
}

/// No earlier process has raced code with it, so none has left a winner in the cache.
double new_factor() { return 1 + (std::random_device{}() % (1 << 20) + 1) * 0x1p-21; }

Build new_product() {
  const double factor = new_factor();
  return [=](Value a, Value b) { return maximum(matmul(a, b), -factor); };
}

Args args_with(int64_t rows) {
  return {Arg(F32, {rows, 40}).dynamic({0}), Arg(F32, {40, 36}).constant()};
}

TEST(Tuner, ASessionTakesUpAWinnerAndALaterOneStartsWithIt) {
  const std::set<size_t> earlier = problems_in(tunings().text());
  const Build product = new_product();
  Model model(Setting::WebGpu, product, {.tunes = true});
  model.run(args_with(50));
  const std::string own = model.steps()[0].kernel;
  for (const int64_t rows : {50, 60, 33}) model.check(args_with(rows));
  const size_t problem = next_settled(earlier);
  model.check(args_with(50));

  tunings().settle(problem, {.rank = 4});
  model.check(args_with(50));
  const std::string rival = model.steps()[0].kernel;
  EXPECT_NE(rival, own);
  EXPECT_EQ(model.statistics().compiles, 1);

  for (const bool tunes : {true, false}) {
    Model later(Setting::WebGpu, product, {.tunes = tunes});
    later.run(args_with(40));
    EXPECT_EQ(later.steps()[0].kernel, tunes ? rival : own);
    EXPECT_EQ(later.statistics().pipelines, 0);
  }
}

// Races run on zeros, where a mask hides nothing and so a survey only costs time.
TEST(Tuner, NoRivalTakesTheSurveyFromAttention) {
  auto& gpu = static_cast<webgpu::GpuMemory&>(*webgpu::memory_of(0)).gpu().capabilities;
  const int cores = std::exchange(gpu.cores, 1);
  const std::set<size_t> earlier = problems_in(tunings().text());
  const double scale = new_factor();
  const auto attend_and_multiply = [=, product = new_product()](const Values& in) {
    const Value bias = broadcast(in[2], {1, 1, 260, 520});
    const Value attended = in[0].graph().add(op::Attention{scale}, {in[0], in[1], in[1], bias});
    return Values{attended, product(in[0].graph(), {in[3], in[4]})[0]};
  };
  const Args args = {{F32, {1, 260, 1, 4}},
                     {F32, {1, 520, 1, 4}},
                     {F32, {520}},
                     args_with(50)[0],
                     args_with(50)[1]};
  Model model(Setting::WebGpu, attend_and_multiply, {.tunes = true});
  for (int run = 0; run < 3; ++run) model.run(args);
  tunings().settle(next_settled(earlier), {.cores = 8});
  model.run(args);
  gpu.cores = cores;
  EXPECT_TRUE(model.steps().back().kernel.ends_with("surveyed")) << model.steps().back().kernel;
}

TEST(Tuner, ASessionMayEndAtAnyMomentOfItsRace) {
  for (const int pause_ms : {0, 105, 130, 300}) {
    Model model(Setting::WebGpu, new_product(), {.tunes = true});
    for (int run = 0; run < 3; ++run) model.run(args_with(50));
    std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
    model.check(args_with(20));
  }
}

TEST(Tunings, AreReadUpToAnyDamageAndStayFew) {
  gpu::Tunings some;
  some.settle(7, {.rank = 1});
  some.read("7 0 3\n8 64 2\nrubbish 1 1\n");
  EXPECT_EQ(some.text(), "7 0 1\n8 64 2\n");
  for (size_t problem = 1; problem < 10000; ++problem) some.settle(problem, {});
  EXPECT_EQ(problems_in(some.text()).size(), 4096);
}

TEST(Rates, ThatAreFarOffLeaveTheGuess) {
  webgpu::Capabilities gpu;
  webgpu::adopt_rates("40 99999999 0", gpu);
  EXPECT_EQ(gpu, webgpu::Capabilities{.cores = 40});
  webgpu::guess_rates(gpu);
  EXPECT_EQ(gpu, webgpu::Capabilities());
}

}  // namespace
}  // namespace sanderling::test
