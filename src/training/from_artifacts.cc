// A course for ONNX Runtime's artifacts. Only the forward half of their training model is used: its
// gradients are taken here like any model's, so they fuse as well and need no operators of their
// own.
#include <algorithm>

#include "training/course.h"
#include "training/operators.h"

namespace sanderling::training {
namespace {

/// Forms of standard operators that give further outputs for the backward half.
constexpr struct {
  std::string_view name;
  const char* standard;
  size_t outputs;
} kStandIns[] = {
    {"BatchNormInternal", "BatchNormalization", 3},
    {"ConcatTraining", "Concat", 1},
    {"GRUTraining", "GRU", 2},
    {"LSTMTraining", "LSTM", 3},
};

void keep_forward_half(GraphDef& graph) {
  std::erase_if(graph.outputs, [](const ValueInfo& output) {
    return output.name.ends_with("_grad.accumulation.out");
  });
  if (graph.outputs.empty()) fail(ErrorCode::InvalidModel, "the training model gives no loss");
  // An input that nothing reads is still the caller's to give.
  std::vector<ValueInfo> inputs = graph.inputs;
  std::erase_if(inputs, [](const ValueInfo& input) {
    return input.name == "lazy_reset_grad" || input.name.ends_with("_grad.accumulation.buffer");
  });
  prune(graph);
  graph.inputs = std::move(inputs);

  for (NodeDef& node : graph.nodes) {
    if (is_standard(node, "Dropout") && node.inputs.size() > 2 && !node.inputs[2].empty())
      node.domain = kDomain;
    for (const auto& [name, standard, outputs] : kStandIns) {
      if (node.domain != "com.microsoft" || node.op_type != name) continue;
      node.domain = "";
      node.op_type = standard;
      node.outputs.resize(std::min(outputs, node.outputs.size()));
    }
  }
}

std::vector<int64_t> declared_shape(const ValueInfo& input, const Tensor& saved) {
  const auto is_fixed = [](const Axis& axis) { return axis.size.has_value(); };
  if (!input.shape || !std::ranges::all_of(*input.shape, is_fixed)) return saved.shape();
  std::vector<int64_t> shape;
  for (const Axis& axis : *input.shape) shape.push_back(axis.size.value_or(0));
  return shape;
}

/// Puts the parameters in the order of the training model's inputs, as ONNX Runtime does.
void take_parameters(Course& course, const std::set<std::string>& have_gradients) {
  Progress& progress = course.progress;
  std::map<std::string, Parameter> saved;
  for (Parameter& parameter : std::exchange(progress.parameters, {}))
    saved[parameter.name] = parameter;
  for (const ValueInfo& input : course.train.graph.inputs) {
    const auto found = saved.extract(input.name);
    if (!found && !have_gradients.contains(input.name)) continue;
    if (!found) {
      fail(ErrorCode::InvalidArgument, "the checkpoint does not fit the model: it lacks '{}'",
           input.name);
    }
    Parameter& parameter = progress.parameters.emplace_back(std::move(found.mapped()));
    const std::vector<int64_t> shape = declared_shape(input, parameter.value);
    if (progress.nominal) parameter.value = Tensor(parameter.value.dtype(), shape);
    parameter.trainable = have_gradients.contains(input.name);
    parameter.value = fitted(parameter, input.dtype, shape);
    course.declared_types.push_back(input.dtype);
  }
  if (!saved.empty()) {
    fail(ErrorCode::InvalidArgument,
         "the checkpoint does not fit the model, which has no input '{}'", saved.begin()->first);
  }
}

void remove_parameters(ModelDef& model, const Progress& progress) {
  std::set<std::string_view> names;
  for (const Parameter& parameter : progress.parameters) {
    names.insert(parameter.name);
    model.graph.initializers.erase(parameter.name);
    model.graph.initializer_order.push_back(parameter.name);
  }
  std::erase_if(model.graph.inputs,
                [&](const ValueInfo& input) { return names.contains(input.name); });
}

}  // namespace

Course course_for_artifacts(ModelDef train, std::optional<ModelDef> eval,
                            const std::optional<ModelDef>& optimizer, Progress saved) {
  constexpr std::string_view kBuffer = "_grad.accumulation.buffer";
  std::set<std::string> have_gradients;
  for (const ValueInfo& input : train.graph.inputs) {
    if (input.name.ends_with(kBuffer))
      have_gradients.insert(input.name.substr(0, input.name.size() - kBuffer.size()));
  }
  if (have_gradients.empty()) {
    fail(ErrorCode::InvalidModel,
         "the training model accumulates no gradients, so it is not one that ONNX Runtime "
         "generated; an ordinary model is trained by naming a loss");
  }
  unlist_weights(train);
  keep_forward_half(train.graph);
  Course course{.train = std::move(train), .eval = std::move(eval), .progress = std::move(saved)};
  if (optimizer) course.optimizer = rule_in(optimizer->graph);
  take_parameters(course, have_gradients);
  remove_parameters(course.train, course.progress);
  for (const NodeDef& node : course.train.graph.nodes) {
    if (is_standard(node, "BatchNormalization") && learns_statistics(node))
      course.learning_norms.insert(node.outputs.at(0));
  }
  if (course.eval) {
    unlist_weights(*course.eval);
    remove_parameters(*course.eval, course.progress);
    set_eval_mode(course.eval->graph);
    course.inference = course.eval;
  }
  return course;
}

}  // namespace sanderling::training
