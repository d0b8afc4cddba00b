// An engine on a model that a test traces by hand, for what one graph alone cannot show.
#pragma once

#include "graph/build.h"
#include "providers/cpu/provider.h"
#include "providers/webgpu/native/devices.h"
#include "runtime/engine.h"

namespace sanderling::test {

class Rig : public FrontEnd {
 public:
  /// Inputs are in the first registers, and the one output must end up in this one.
  static constexpr int kOutput = 7;
  using Trace = std::function<Stage(Tracer&, int entry)>;

  void use_gpu() { gpu = webgpu::start_provider(context, {{"limits", "default"}}); }
  void start(Trace trace, bool cpu_fallback = true) {
    trace_ = std::move(trace);
    Provider* first = primary ? primary : gpu ? gpu.get() : cpu.get();
    engine.emplace(*this, context, EngineOptions{first, cpu.get(), true, cpu_fallback});
  }
  /// A model of one stage.
  void start(const std::function<Value(Value)>& build, bool cpu_fallback = true) {
    const Trace trace = [build](Tracer& tracer, int) {
      tracer.write(kOutput, build(tracer.read(0)));
      return tracer.finish(Stage::kEnd);
    };
    start(trace, cpu_fallback);
  }

  /// Every axis of every input is dynamic.
  Task<std::vector<AnyValue>> begin(const std::vector<Tensor>& inputs) {
    RunRequest request{registers(), {false}, &checkpoint};
    for (size_t i = 0; i < inputs.size(); ++i) {
      request.registers[i] = {.value = inputs[i], .dynamic_axes = ~0U};
    }
    return engine->run(std::move(request));
  }
  std::vector<float> run(const std::vector<Tensor>& inputs) { return floats(begin(inputs).get()); }
  static std::vector<float> floats(const std::vector<AnyValue>& outputs) {
    const std::span elements = std::get<Tensor>(outputs[0]).elements<float>();
    return {elements.begin(), elements.end()};
  }

  const ModelInfo& info() const override { return info_; }
  std::vector<Register> registers() const override { return std::vector<Register>(kOutput + 1); }
  const std::vector<int>& output_registers() const override { return outputs_; }
  Task<Stage> trace(Tracer& tracer, int entry) const override { co_return trace_(tracer, entry); }

  Counters statistics;
  Constants constants{cpu::make_evaluator()};
  ProviderContext context{&constants, {}, 1, &statistics};
  std::unique_ptr<Provider> cpu = cpu::make_provider(context);
  std::unique_ptr<Provider> gpu;
  Provider* primary = nullptr;  // in place of `gpu`
  std::optional<Engine> engine;
  bool cancel = false;
  const Checkpoint checkpoint = [this]() -> Task<> {
    if (cancel) fail(ErrorCode::Cancelled, "the test cancelled the run");
    co_return;
  };

 private:
  ModelInfo info_;
  std::vector<int> outputs_ = {kOutput};
  Trace trace_;
};

inline Tensor vector_of(const std::vector<float>& elements) {
  return Tensor::copy_of(elements, {std::ssize(elements)});
}

}  // namespace sanderling::test
