#include "runtime/plan.h"

#include "base/breath.h"
#include "runtime/compile.h"

namespace sanderling {
namespace {

/// Takes the writes of Literals out of the stage.
std::vector<std::pair<Stage::Write, Value>> take_literals(Stage& stage) {
  std::vector<std::pair<Stage::Write, Value>> literals;
  const std::vector<Value> outputs = std::exchange(stage.graph->outputs, {});
  const std::vector<Stage::Write> writes = std::exchange(stage.writes, {});
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].as<op::Literal>()) {
      literals.emplace_back(writes[i], outputs[i]);
    } else {
      stage.graph->outputs.push_back(outputs[i]);
      stage.writes.push_back(writes[i]);
    }
  }
  return literals;
}

void sort_inputs(Plan& plan) {
  const Schedule& schedule = plan.schedule;
  enum : uint8_t { kHost = 1, kDevice = 2 };
  std::map<int, int> readers;
  for (const Schedule::Part& part : schedule.parts) {
    for (const int storage : part.storages) {
      const Node* leaf = schedule.storages[storage].leaf;
      const auto* input = leaf ? leaf->as<op::Input>() : nullptr;
      if (input) readers[input->index] |= part.provider->memory() ? kDevice : kHost;
    }
  }
  for (const Stage::Read& read : plan.stage.reads) {
    if (!read.elements.empty()) readers.erase(read.index);
  }
  for (const auto& [guard, outcome] : plan.stage.range_guards) {
    for (const int index : guard.inputs()) readers.erase(index);
  }
  for (const auto [index, places] : readers) {
    if (places == kDevice) plan.device_inputs.push_back(index);
    if (places == kHost) plan.host_inputs.push_back(index);
  }
}

}  // namespace

Task<std::shared_ptr<const Plan>> make_plan(Stage traced, const EngineOptions& options) {
  const auto plan = std::make_shared<Plan>(std::move(traced));
  plan->literals = take_literals(plan->stage);
  plan->schedule = co_await compile(*plan->stage.graph, options);
  co_await breathe();
  for (const Schedule::Part& part : plan->schedule.parts) {
    plan->regions.push_back(part.provider->compile(part.region));
  }
  // A graph provider's tensors have shapes of their own, so only a plan can make them.
  if (options.primary->memory() && !options.primary->takes_graphs()) sort_inputs(*plan);
  co_return plan;
}

}  // namespace sanderling
