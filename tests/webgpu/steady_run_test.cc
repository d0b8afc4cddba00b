// What a run costs once the first has set everything up, and what a failed one leaves behind.
#include "engine/rig.h"
#include "support/harness.h"

namespace sanderling::test {
namespace {

/// Each check is one run.
constexpr ModelOptions kCounted = {.disturb = false};

class SteadyRun : public SettingTest {};
INSTANTIATE_TEST_SUITE_P(, SteadyRun,
                         testing::Values(Setting::WebGpu, Setting::WebGpuDefaultLimits),
                         setting_name);

Value layer(Value x, Value w) {
  return norm(x + apply(Opcode::Tanh, matmul(x, w)), {1}, true, 1e-5F);
}

Args layer_args(int64_t rows) {
  return {Arg(F32, {rows, 16}).dynamic({0}), Arg(F32, {16, 16}).constant()};
}

TEST_P(SteadyRun, IsOnePassAndMakesNothing) {
  Model model(GetParam(), layer, kCounted);
  model.check(layer_args(20));
  const Statistics first = model.statistics();
  // From the third run on, the commands were encoded ahead of time.
  constexpr uint64_t kRuns = 4;
  for (uint64_t run = 0; run < kRuns; ++run) model.check(layer_args(20));

  const Statistics now = model.statistics();
  EXPECT_EQ(now.buffers, first.buffers);
  EXPECT_EQ(now.bind_groups, first.bind_groups);
  EXPECT_EQ(now.pipelines, first.pipelines);
  EXPECT_EQ(now.binds, first.binds);
  EXPECT_EQ(now.passes - first.passes, kRuns);
  EXPECT_EQ(now.submits - first.submits, kRuns);
  EXPECT_EQ(now.readbacks - first.readbacks, kRuns);
  EXPECT_EQ(now.dispatches - first.dispatches, 2 * kRuns);
}

TEST_P(SteadyRun, IndependentMapsShareADispatch) {
  Model model(
      GetParam(), [](const Values& in) { return Values{in[0] + 1, in[1] * in[1]}; }, kCounted);
  model.check({{F32, {700, 3}}, {I32, {5}}});
  EXPECT_EQ(model.steps().size(), 2);
  EXPECT_EQ(model.statistics().dispatches, 1);
}

TEST_P(SteadyRun, NearbyLengthsOnlyChangeUniforms) {
  Model model(GetParam(), layer, kCounted);
  model.check(layer_args(60));
  const Statistics first = model.statistics();
  for (const int64_t rows : {59, 33, 33, 33, 34, 33, 60}) model.check(layer_args(rows));
  EXPECT_EQ(model.statistics().pipelines, first.pipelines);
  EXPECT_EQ(model.statistics().bind_groups, first.bind_groups);
  EXPECT_EQ(model.statistics().buffers, first.buffers);
}

TEST_P(SteadyRun, VariantsShareOneCopyOfAWeight) {
  Model model(GetParam(), layer, kCounted);
  for (const int64_t rows : {1, 300}) model.check(layer_args(rows));
  const uint64_t pipelines = model.statistics().pipelines;
  for (const int64_t rows : {1, 300}) model.check(layer_args(rows));
  EXPECT_EQ(model.statistics().pipelines, pipelines);
  EXPECT_EQ(model.statistics().weight_bytes, 16 * 16 * sizeof(float));
}

TEST_P(SteadyRun, AFaultCostsNoTripAndLeavesNoTrace) {
  Model model(GetParam(), [](Value x, Value indices) { return gather(x, indices, 0); }, kCounted);
  const auto args = [](double index) { return Args{{F32, {5, 3}}, Arg(I32, {2}).values({index})}; };
  model.check(args(4));
  EXPECT_EQ(model.statistics().readbacks, 1);
  try {
    model.run(args(7));
    ADD_FAILURE() << "an index out of range was accepted";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::InvalidArgument);
    EXPECT_NE(std::string(error.what()).find("'test'"), std::string::npos) << error.what();
    EXPECT_NE(std::string(error.what()).find('7'), std::string::npos) << error.what();
  }
  model.check(args(-5));
}

TEST(Profile, TimesEachKernelWithAndWithoutTimestamps) {
  for (const char* limits : {"adapter", "default"}) {
    Rig rig;
    rig.gpu = webgpu::start_provider(rig.context, {{"limits", limits}});
    rig.start([](Value x) { return x - reduce(op::Reduce::Max, x, {0}); }, false);
    std::vector<KernelTime> times;
    RunRequest request{rig.registers(), {false}, nullptr, &times};
    request.registers[0] = {.value = vector_of({1, 4, 2})};

    EXPECT_EQ(Rig::floats(rig.engine->run(request).get()), (std::vector<float>{-3, 0, -2}));
    ASSERT_EQ(times.size(), 2);
    EXPECT_EQ(times[1].kernel, "map");
    EXPECT_GT(times[0].duration_us, 0);
    EXPECT_GT(times[1].start_us, times[0].start_us);
  }
}

}  // namespace
}  // namespace sanderling::test
