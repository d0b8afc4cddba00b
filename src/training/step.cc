#include "training/step.h"

#include <algorithm>

#include "onnx/file/sort.h"
#include "onnx/load.h"
#include "passes/rewrite.h"
#include "passes/widen.h"
#include "training/frozen.h"
#include "training/gradients/backward.h"
#include "training/gradients/gradients.h"
#include "training/operators.h"

namespace sanderling::training {
namespace {

/// In 16 bits the gradient of a mean underflows, and a running statistic loses its updates. So all
/// that `learners` lead to is computed in F32, and its gradients then are too.
void widen_from(Graph& graph, std::span<const Value> learners) {
  Tape tape(learners);
  const auto learns = [&](Value x) { return bits_of(x.dtype()) == 16 && tape.varies(x); };
  rewrite(graph, [&](const Node& node, const Uses&) -> std::vector<Value> {
    if (node.as<op::Broadcast>() || std::ranges::none_of(node.operands, learns)) return {};
    return narrowed(widened(node, unrounded), node);
  });
}

std::vector<Value> inputs_of(Graph& graph, std::span<const op::Input> inputs) {
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const op::Input& input : inputs) values.push_back(graph.add(input, {}));
  return values;
}

/// Hides a model's state, and adds the gradients of its first output to its last stage.
class Step final : public FrontEnd {
 public:
  /// The course's parameters follow the first `inputs` of the model.
  Step(std::unique_ptr<FrontEnd> forward, size_t inputs, size_t outputs, const Course& course,
       bool trains)
      : forward_(std::move(forward)),
        is_frugal_(course.lora_scale.has_value()),
        info_(forward_->info()),
        outputs_(forward_->output_registers()) {
    int index = static_cast<int>(inputs);
    for (const Parameter& parameter : course.progress.parameters) {
      const op::Input input{index++, {DType::F32, to_shape(parameter.value.shape())}};
      if (trains && parameter.trainable) variables_.push_back(input);
      if (parameter.value.dtype() == DType::F32) learners_.push_back(input);
    }
    info_.inputs.resize(inputs);
    info_.outputs.resize(outputs);
    const size_t taken = forward_->registers().size();
    for (size_t i = 0; i < variables_.size(); ++i) outputs_.push_back(static_cast<int>(taken + i));
  }

  const ModelInfo& info() const override { return info_; }
  std::vector<Register> registers() const override { return forward_->registers(); }
  const std::vector<int>& output_registers() const override { return outputs_; }

  Task<Stage> trace(Tracer& tracer, int entry) const override {
    Stage stage = co_await forward_->trace(tracer, entry);
    if (is_frugal_) settle_weights(*stage.graph);
    if (!variables_.empty()) differentiate(stage);
    if (is_frugal_) hold_weights_once(*stage.graph, inputs_of(*stage.graph, learners_));
    co_return stage;
  }

 private:
  void differentiate(Stage& stage) const {
    widen_from(*stage.graph, inputs_of(*stage.graph, learners_));
    const std::vector<Value> variables = inputs_of(*stage.graph, variables_);
    if (stage.next != Stage::kEnd || stage.call) refuse_to_carry(stage, variables);
    if (stage.next == Stage::kEnd) add_gradients(stage, variables);
  }

  /// A later stage could not take a gradient back into this one.
  void refuse_to_carry(const Stage& stage, std::span<const Value> variables) const {
    constexpr const char* kWhy =
        "goes on past a loop, or a node whose result the host must see. No gradient comes back "
        "through those, so the weights up to there must be frozen";
    Tape tape(variables);
    for (const Value output : stage.graph->outputs) {
      if (!tape.varies(output)) continue;
      fail(ErrorCode::Unsupported, "the result of {} {}", describe_origin(*output.node), kWhy);
    }
    std::vector<int> passed = stage.call ? stage.call->arguments : std::vector<int>();
    for (const auto& [to, from] : stage.moves) passed.push_back(from);
    for (const op::Input& variable : variables_) {
      if (!std::ranges::count(passed, variable.index)) continue;
      fail(ErrorCode::Unsupported, "'{}' {}", forward_->info().inputs[variable.index].name, kWhy);
    }
  }

  void add_gradients(Stage& stage, std::span<const Value> variables) const {
    const auto write = std::ranges::find(stage.writes, outputs_[0], &Stage::Write::index);
    std::vector<Value>& results = stage.graph->outputs;
    const Value loss =
        write == stage.writes.end() ? Value() : results[write - stage.writes.begin()];
    const std::vector<Value> all = loss ? gradients(loss, variables) : std::vector<Value>();
    if (!loss || !Tape(variables).varies(loss)) {
      fail(ErrorCode::Unsupported, "no gradient leads from '{}' to any trainable weight",
           info_.outputs[0].name);
    }
    size_t output = outputs_.size() - variables.size();
    for (const Value gradient : all) {
      results.push_back(gradient);
      stage.writes.push_back({outputs_[output++], false});
    }
  }

  std::unique_ptr<FrontEnd> forward_;
  /// Whether memory for the frozen weights matters more than the time that packing them saves.
  bool is_frugal_;
  /// The learners are all the float parameters, running statistics among them.
  std::vector<op::Input> variables_, learners_;
  ModelInfo info_;
  std::vector<int> outputs_;
};

/// One that is held in another type than the model has it is cast first.
void add_parameter_inputs(ModelDef& model, const Course& course) {
  GraphDef& graph = model.graph;
  std::vector<NodeDef> casts;
  for (size_t i = 0; i < course.declared_types.size(); ++i) {
    const Parameter& parameter = course.progress.parameters[i];
    const DType declared = course.declared_types[i];
    graph.inputs.push_back({parameter.name});
    if (parameter.value.dtype() == declared) continue;
    const std::string held = unused_name(graph, parameter.name + " as float32");
    graph.inputs.back().name = held;
    casts.push_back({parameter.name, "Cast", "", "", {held}, {parameter.name}});
    set_attribute(casts.back(), "to", static_cast<int>(declared));
  }
  // Each comes just before its first reader, so that it need not outlive a stage.
  graph.nodes.insert(graph.nodes.end(), casts.begin(), casts.end());
  onnx::sort_nodes(graph.nodes);
}

/// Returns the parameters whose new values it has added to the outputs.
std::vector<size_t> learn_statistics(GraphDef& graph, const Course& course) {
  const std::vector<Parameter>& parameters = course.progress.parameters;
  std::vector<size_t> updated;
  for (NodeDef& node : graph.nodes) {
    if (!is_standard(node, "BatchNormalization") || node.outputs.empty() ||
        !course.learning_norms.contains(node.outputs[0])) {
      continue;
    }
    node.domain = kDomain;
    node.outputs.resize(3);
    for (size_t i = 3; i < std::min<size_t>(node.inputs.size(), 5); ++i) {
      const auto statistic = std::ranges::find(parameters, node.inputs[i], &Parameter::name);
      if (statistic == parameters.end() || statistic->trainable) continue;
      std::string& output = node.outputs[i - 2];
      if (output.empty()) output = unused_name(graph, statistic->name + " updated");
      graph.outputs.push_back({output});
      updated.push_back(statistic - parameters.begin());
    }
  }
  return updated;
}

void add_draws_input(GraphDef& graph) {
  const std::string draws = unused_name(graph, "draws");
  graph.inputs.push_back({draws});
  int64_t streams = 0;
  for (NodeDef& node : graph.nodes) {
    if (node.domain != kDomain || node.op_type != "Dropout") continue;
    node.inputs.resize(3);
    node.inputs.push_back(draws);
    set_attribute(node, "stream", streams++);
  }
}

}  // namespace

std::unique_ptr<FrontEnd> eval_step(ModelDef model, const Course& course, Constants& constants) {
  const size_t inputs = model.graph.inputs.size();
  const size_t outputs = model.graph.outputs.size();
  add_parameter_inputs(model, course);
  return std::make_unique<Step>(onnx::front_end_of(std::move(model), constants, kOperators), inputs,
                                outputs, course, false);
}

TrainStep train_step(ModelDef model, const Course& course, Constants& constants) {
  const size_t inputs = model.graph.inputs.size();
  const size_t outputs = model.graph.outputs.size();
  add_parameter_inputs(model, course);
  add_draws_input(model.graph);
  std::vector<size_t> statistics = learn_statistics(model.graph, course);
  return {std::make_unique<Step>(onnx::front_end_of(std::move(model), constants, kOperators),
                                 inputs, outputs, course, true),
          std::move(statistics)};
}

}  // namespace sanderling::training
