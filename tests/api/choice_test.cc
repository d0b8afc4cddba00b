#include "session/choice.h"

#include <gmock/gmock.h>

#include "api/expect_error.h"
#include "session/native/providers.h"

namespace sanderling {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A machine with every kind of device, which notes what it is asked.
class Choice : public testing::Test, public Devices {
 protected:
  std::vector<Offer> offers() const override { return offered; }

  Task<DeviceInfo> find(DeviceKind kind) override {
    calls.push_back(text("find {}", name_of(kind)));
    if (!has_gpu && kind == DeviceKind::WebGpu) fail(ErrorCode::ProviderUnavailable, "none here");
    co_return DeviceInfo{{kind}, "Emulator", gpu_is_software && kind == DeviceKind::WebGpu};
  }

  Task<> open(DeviceKind kind, std::optional<size_t> entry) override {
    calls.push_back(text("open {}{}", name_of(kind), entry ? text(" {}", *entry) : ""));
    if (gpu_failure && kind == DeviceKind::WebGpu) fail(*gpu_failure, "it broke");
    co_return;
  }

  /// Returns the reasons for which providers were passed over.
  std::vector<std::string> choose(const std::vector<std::string>& names = {}) {
    calls.clear();
    const Log log{.sink = [&](LogLevel, const std::string& line) { warnings.push_back(line); }};
    std::vector<std::string> reasons;
    for (const PassedOver& each : choose_provider(demand, names, *this, log).get()) {
      reasons.push_back(each.name + ": " + each.reason);
    }
    return reasons;
  }

  ModelInfo model{.inputs = {{.name = "x", .shape = {{{1}, {64}}}}}, .weight_bytes = 8 << 20};
  Demand demand{model};
  std::vector<Offer> offered{
      {DeviceKind::Cuda}, {DeviceKind::WebNN}, {DeviceKind::Cpu, "wasm"}, {DeviceKind::WebGpu}};
  bool has_gpu = true, gpu_is_software = false;
  std::optional<ErrorCode> gpu_failure;
  std::vector<std::string> calls, warnings;
};

TEST_F(Choice, ALargeModelGetsAHardwareGpuAndNeverCuda) {
  EXPECT_THAT(choose(), IsEmpty());
  EXPECT_THAT(calls, ElementsAre("find webgpu", "open webgpu"));
}

TEST_F(Choice, ASmallModelStartsNoDriver) {
  --model.weight_bytes;
  EXPECT_THAT(choose(), ElementsAre(HasSubstr("webgpu: the model is too small"),
                                    HasSubstr("webnn: the model is too small")));
  EXPECT_THAT(calls, IsEmpty());
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Choice, TablesAreNoWork) {
  EXPECT_THAT(choose(), IsEmpty());
  demand.table_bytes = 1;
  EXPECT_THAT(choose().at(0), HasSubstr("the model is too small"));
}

TEST_F(Choice, ImagesNeedFewerWeights) {
  model.weight_bytes = 256 << 10;
  for (const auto& [side, gains] : {std::pair{Axis{95}, false}, {{96}, true}, {{{}, "n"}, true}}) {
    model.inputs[0].shape = {{1}, {3}, side, side};
    EXPECT_EQ(choose().empty(), gains);
  }
}

TEST_F(Choice, WebNNFollowsAGpuThatIsSoftwareOrAbsent) {
  gpu_is_software = true;
  EXPECT_THAT(choose(), ElementsAre("webgpu: Emulator is a software adapter"));
  EXPECT_THAT(calls, ElementsAre("find webgpu", "find webnn", "open webnn"));
  has_gpu = false;
  EXPECT_THAT(choose(), ElementsAre("webgpu: none here"));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Choice, WebNNTakesOpenShapesOnlyByNameAndNeverTrains) {
  has_gpu = false;
  model.inputs[0].shape = {{{}, "batch"}, {64}};
  EXPECT_THAT(choose().at(1), HasSubstr("each new shape"));
  EXPECT_THAT(choose({"webnn"}), IsEmpty());
  demand.trains = true;
  EXPECT_THAT(choose({"webnn", "cpu"}), ElementsAre("webnn: WebNN does not train"));
}

TEST_F(Choice, TheCallersDeviceIsTakenWhateverTheModel) {
  model.weight_bytes = 0;
  offered.back().is_callers = true;
  EXPECT_THAT(choose(), IsEmpty());
  EXPECT_THAT(calls, ElementsAre("open webgpu"));
}

TEST_F(Choice, WithoutFallbackAnyGpuWillDoAndTheCpuWillNot) {
  model.weight_bytes = 0;
  gpu_is_software = true;
  demand.cpu_fallback = false;
  EXPECT_THAT(choose(), IsEmpty());
  offered = {{DeviceKind::WebGpu, "", "not built"}, {DeviceKind::Cpu}};
  expect_error(ErrorCode::ProviderUnavailable, "not built", [&] { choose(); });
  expect_error(ErrorCode::ProviderUnavailable, "disable_cpu_ep_fallback", [&] { choose(); });
  EXPECT_THAT(choose({"cpu"}), IsEmpty());
}

TEST_F(Choice, AGpuThatSuitsAndThenFailsIsWorthAWarning) {
  gpu_failure = ErrorCode::DeviceFailure;
  EXPECT_THAT(choose(), ElementsAre("webgpu: it broke"));
  EXPECT_THAT(warnings, ElementsAre("provider 'webgpu' cannot start: it broke; using 'webnn'"));
}

TEST_F(Choice, AListIsWalkedInOrderAndEachEntryHasItsOwnOptions) {
  gpu_failure = ErrorCode::ProviderUnavailable;
  EXPECT_EQ(choose({"", "webgpu", "webgpu", "wasm", "cuda"}).size(), 3);
  EXPECT_THAT(calls, ElementsAre("open webgpu 1", "open webgpu 2"));
  EXPECT_THAT(warnings,
              testing::AllOf(testing::SizeIs(3), testing::Each(HasSubstr("using 'wasm'"))));
}

TEST_F(Choice, ASessionMovesOnlyForwardAndOnlyWhereItMay) {
  demand.moves_from = 0;
  EXPECT_THAT(choose(), IsEmpty());
  demand.moves_from = 1;
  EXPECT_THAT(choose(), ElementsAre(HasSubstr("moved on"), HasSubstr("moves to WebNN")));
  EXPECT_THAT(calls, IsEmpty());
  EXPECT_EQ(choose({"webgpu", "cuda"}).size(), 1);
  EXPECT_THAT(calls, ElementsAre("open cuda 1"));
  expect_error(ErrorCode::ProviderUnavailable, "no provider", [&] { choose({"webgpu"}); });
  demand.cpu_fallback = false;
  expect_error(ErrorCode::ProviderUnavailable, "fallback", [&] { choose({"webgpu", "cpu"}); });
}

TEST_F(Choice, WebGpuStandsInForTheSystemsOwnProvider) {
  const Log log{.sink = [&](LogLevel, const std::string& line) { warnings.push_back(line); }};
  const ProviderChoice direct{"DmlExecutionProvider", {{"device_id", "1"}}};
  EXPECT_EQ(in_our_terms(direct, "", log).name, direct.name);
  EXPECT_EQ(in_our_terms(direct, "CoreMLExecutionProvider", log).name, direct.name);
  const ProviderChoice ours = in_our_terms(direct, direct.name, log);
  EXPECT_EQ(ours.name, "webgpu");
  EXPECT_THAT(ours.options, ElementsAre(testing::Pair("adapter", "1")));
  EXPECT_THAT(warnings, ElementsAre("WebGPU takes the place of DmlExecutionProvider"));
}

TEST_F(Choice, ABadOptionEndsTheSearch) {
  gpu_failure = ErrorCode::InvalidArgument;
  expect_error(ErrorCode::InvalidArgument, "it broke", [&] { choose({"webgpu", "cpu"}); });
}

}  // namespace
}  // namespace sanderling
