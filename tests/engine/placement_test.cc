#include <gmock/gmock.h>

#include "engine/rig.h"

namespace sanderling::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

/// The GPU, less some of what it can do.
class Limited : public Provider {
 public:
  const DeviceInfo& device() const override { return gpu->device(); }
  std::shared_ptr<DeviceMemory> memory() const override { return gpu->memory(); }
  Queue* queue() override { return gpu->queue(); }
  int64_t max_tensor_bytes() const override { return max_bytes; }
  std::optional<std::string> declines(const Node& node) const override {
    if (describe_op(node).find(lacks) != std::string::npos) return "it lacks " + lacks;
    return gpu->declines(node);
  }
  bool reads(const Node&, int, const Layout&) const override { return false; }
  bool writes(const Node&, const Layout&) const override { return false; }
  CompiledRegion compile(const Region& region) override { return gpu->compile(region); }

  Provider* gpu = nullptr;
  std::string lacks = "nothing";
  int64_t max_bytes = int64_t{1} << 20;
};

class Placing : public testing::Test {
 protected:
  using Build = std::function<Value(Value)>;

  /// Checks the result against the CPU's, and returns "provider op" for each step.
  std::vector<std::string> steps(const Build& build, bool cpu_fallback = true) {
    Rig reference;
    reference.start(build);
    rig.use_gpu();
    limited.gpu = rig.gpu.get();
    rig.primary = &limited;
    rig.start(build, cpu_fallback);
    const Tensor x = ramp({4, 8});
    EXPECT_THAT(rig.run({x}), Pointwise(FloatNear(1e-4), reference.run({x})));
    std::vector<std::string> lines;
    for (const StepInfo& step : rig.engine->steps()) lines.push_back(step.provider + " " + step.op);
    return lines;
  }

  static Tensor ramp(const std::vector<int64_t>& shape) {
    Tensor tensor(DType::F32, shape);
    int next = 0;
    for (float& element : tensor.elements<float>()) element = static_cast<float>(next++ % 23) / 23;
    return tensor;
  }
  static Value project(Value x, int64_t columns = 8) {
    return matmul(x, constant(x.graph(), ramp({8, columns})));
  }
  static Value sine(Value x) { return apply(Opcode::Sin, x); }

  Limited limited;
  Rig rig;
};

TEST_F(Placing, WhatTheGpuDeclinesRunsOnTheCpuWithAReason) {
  limited.lacks = "Sin";
  EXPECT_THAT(steps([](Value x) { return project(sine(project(x))); }),
              ElementsAre("webgpu MatMul", "cpu Sin", "webgpu MatMul"));
  EXPECT_EQ(rig.engine->steps()[1].reason, "it lacks Sin");
}

TEST_F(Placing, ALightIslandIsAbsorbed) {
  limited.lacks = "Sin";
  EXPECT_THAT(steps([](Value x) { return sine(softmax(sine(project(x)), 1)); }),
              ElementsAre("webgpu MatMul", "cpu Sin", "cpu Softmax", "cpu Sin"));
}

TEST_F(Placing, IndependentFallbacksShareOneTrip) {
  limited.lacks = "Sin";
  steps([](Value x) { return project(sine(project(x))) + project(sine(project(softmax(x, 0)))); });
  EXPECT_EQ(rig.statistics.readbacks, 2);
}

TEST_F(Placing, WithFallbackOffCpuWorkIsAnError) {
  limited.lacks = "Sin";
  EXPECT_THAT([&] { steps(sine, false); },
              testing::ThrowsMessage<Error>(HasSubstr("it lacks Sin")));
}

TEST_F(Placing, AMissingCompositeIsDecomposedOnTheGpu) {
  for (const char* composite : {"Softmax", "Norm", "Attention"}) {
    limited.lacks = composite;
    rig.engine.reset();
    const auto build = [](Value x) {
      const Value q = reshape(norm(softmax(x, 1), {0}, true, 1e-3F), {1, x.dim(0), 2, 4});
      const Value kv = slice(q, 2, 1, 1);
      return x.graph().add(op::Attention{0.5, true, -1}, {q, kv, kv});
    };
    EXPECT_THAT(steps(build, false), testing::Each(testing::Not(HasSubstr(composite))));
  }
}

TEST_F(Placing, WeightsPastTheBindingLimitAreSplit) {
  limited.max_bytes = 4096;
  EXPECT_THAT(steps([](Value x) { return project(x, 200); }, false),
              testing::Contains("webgpu MatMul").Times(2));
}

TEST_F(Placing, ActivationsPastTheBindingLimitAreComputedInPieces) {
  limited.max_bytes = 2048;
  const auto build = [](Value x) {
    const Value outer = unsqueeze(x, 2) * constant(x.graph(), ramp({50}));
    const Value weights = softmax(swap_axes(outer, 1, 2) + unsqueeze(x, 1), 1);
    return reduce(op::Reduce::Max, project(weights), {1});
  };
  EXPECT_THAT(steps(build, false), testing::Contains("webgpu Softmax").Times(4));
}

TEST_F(Placing, WhatCannotBeCutRunsOnTheCpuWithAReason) {
  limited.max_bytes = 2048;
  const auto outer = [](Value x) { return unsqueeze(x, 2) * constant(x.graph(), ramp({50})); };
  EXPECT_THAT(steps(outer), ElementsAre("cpu Mul"));
  EXPECT_THAT(rig.engine->steps()[0].reason, HasSubstr("6400 bytes"));
}

TEST_F(Placing, ATablePastTheBindingLimitIsSplit) {
  limited.max_bytes = 8192;
  const auto look_up = [](Value x) {
    return gather(constant(x.graph(), ramp({50, 48})), cast(x * 49, DType::I32), 0);
  };
  EXPECT_THAT(steps(look_up, false), testing::Contains("webgpu Gather").Times(2));
}

}  // namespace
}  // namespace sanderling::test
