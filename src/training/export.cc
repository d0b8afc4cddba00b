#include "training/export.h"

#include <algorithm>
#include <deque>

#include "onnx/file/write.h"
#include "onnx/load.h"
#include "training/operators.h"
#include "training/trial.h"

namespace sanderling::training {
namespace {

ValueInfo value_named(const GraphDef& graph, const std::string& name) {
  for (const auto* values : {&graph.outputs, &graph.inner_values}) {
    const auto found = std::ranges::find(*values, name, &ValueInfo::name);
    if (found != values->end()) return *found;
  }
  if (unused_name(graph, name) == name) {
    fail(ErrorCode::InvalidArgument, "the model has no value '{}' to export", name);
  }
  return {name};
}

/// ONNX wants a type for each output, and a model need not declare those of its inner values.
Task<> declare_outputs(ModelDef& model, const Evaluator& evaluator) {
  std::vector<ValueInfo>& outputs = model.graph.outputs;
  if (!std::ranges::count(outputs, DType::Undefined, &ValueInfo::dtype)) co_return;
  Constants constants(evaluator);
  const Runner runner(onnx::front_end_of(model, constants, kOperators), {});
  const std::optional<Stage> stage = co_await trial_trace(runner, {}, constants);
  if (!stage || stage->next != Stage::kEnd) co_return;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto write = std::ranges::find(stage->writes, runner.model().output_registers()[i],
                                         &Stage::Write::index);
    if (outputs[i].dtype != DType::Undefined || write == stage->writes.end()) continue;
    const Value value = stage->graph->outputs[write - stage->writes.begin()];
    outputs[i] = {outputs[i].name, value.dtype(), std::vector<Axis>(value.rank())};
  }
}

}  // namespace

std::vector<std::string> default_outputs(const ModelDef& model, const std::string& loss) {
  std::vector<std::string> names;
  for (const ValueInfo& output : model.graph.outputs) {
    if (output.name != loss) names.push_back(output.name);
  }
  if (names.empty()) {
    fail(ErrorCode::InvalidArgument,
         "the model gives only its loss: name the values that the exported model should give");
  }
  return names;
}

Task<std::string> write_trained_model(const Course& course, std::span<const Tensor> values,
                                      std::span<const std::string> outputs, Constants& constants) {
  ModelDef model = course.inference.value();
  std::vector<ValueInfo> chosen;
  for (const std::string& name : outputs) chosen.push_back(value_named(model.graph, name));
  model.graph.outputs = std::move(chosen);

  std::deque<Constant> weights;  // the session's pool would keep them for good
  for (size_t i = 0; i < values.size(); ++i) {
    const DType type = course.declared_types[i];
    const Tensor value = values[i].dtype() == type ? values[i] : converted(values[i], type);
    model.graph.initializers[course.progress.parameters[i].name] =
        &weights.emplace_back(Constant{type, value.shape(), value});
  }
  prune(model.graph);
  co_await declare_outputs(model, constants.evaluator());
  co_return co_await onnx::write_model(model, constants);
}

}  // namespace sanderling::training
