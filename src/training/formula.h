#pragma once

#include "graph/stage.h"

namespace sanderling::training {

/// A model that is a function on core ops. All its inputs and outputs are state.
class Formula final : public FrontEnd {
 public:
  using Function = std::function<std::vector<Value>(std::span<const Value>)>;

  Formula(Origin origin, size_t inputs, size_t outputs, Function function)
      : origin_(std::move(origin)),
        inputs_(static_cast<int>(inputs)),
        function_(std::move(function)) {
    for (size_t i = 0; i < outputs; ++i) outputs_.push_back(static_cast<int>(inputs + i));
  }

  const ModelInfo& info() const override { return info_; }
  std::vector<Register> registers() const override { return std::vector<Register>(inputs_); }
  const std::vector<int>& output_registers() const override { return outputs_; }

  Task<Stage> trace(Tracer& tracer, int /*entry*/) const override {
    tracer.graph().origins = {&origin_};
    std::vector<Value> inputs(inputs_);
    for (int i = 0; i < inputs_; ++i) inputs[i] = tracer.read(i);
    const std::vector<Value> results = function_(inputs);
    for (size_t i = 0; i < results.size(); ++i) tracer.write(outputs_[i], results[i]);
    co_return tracer.finish(Stage::kEnd);
  }

 private:
  Origin origin_;
  ModelInfo info_;
  int inputs_;
  std::vector<int> outputs_;
  Function function_;
};

}  // namespace sanderling::training
