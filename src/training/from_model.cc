// A course for an ordinary model: its weights become parameters, and it gets a loss.
#include <algorithm>

#include "session/signature.h"
#include "training/course.h"
#include "training/lora.h"
#include "training/operators.h"
#include "training/patterns.h"
#include "training/weights.h"

namespace sanderling::training {
namespace {

constexpr std::pair<std::string_view, const char*> kLosses[] = {
    {"cross_entropy", "CrossEntropy"},
    {"mse", "MeanSquaredError"},
    {"bce_with_logits", "BinaryCrossEntropy"},
    {"l1", "MeanAbsoluteError"},
};

const ValueInfo* find(const std::vector<ValueInfo>& values, const std::string& name) {
  const auto found = std::ranges::find(values, name, &ValueInfo::name);
  return found == values.end() ? nullptr : &*found;
}

ValueInfo labels_for(ValueInfo scores, std::optional<int> class_axis) {
  scores.dtype = DType::I64;
  if (!scores.shape) return scores;
  scores.shape->erase(scores.shape->begin() +
                      class_axis_of(static_cast<int>(scores.shape->size()), class_axis));
  return scores;
}

/// Adds the nodes and the input that it takes, and returns the loss.
ValueInfo add_loss(GraphDef& graph, const TrainingOptions& options) {
  const auto* loss = std::ranges::find(kLosses, options.loss, [](auto& row) { return row.first; });
  if (loss == std::end(kLosses)) {
    if (const ValueInfo* output = find(graph.outputs, options.loss)) return *output;
    fail(ErrorCode::InvalidArgument,
         "the loss is cross_entropy, mse, bce_with_logits, l1 or one of the model's outputs ({}), "
         "not '{}'",
         names_of(graph.outputs), options.loss);
  }
  const bool first = options.prediction.empty() && !graph.outputs.empty();
  const ValueInfo* prediction =
      first ? graph.outputs.data() : find(graph.outputs, options.prediction);
  if (!prediction) refuse_output({.outputs = graph.outputs}, options.prediction);

  const bool classifies = loss == kLosses;
  ValueInfo target = classifies ? labels_for(*prediction, options.class_axis) : *prediction;
  target.name = !options.target.empty() ? options.target : classifies ? "labels" : "target";
  if (!find(graph.inputs, target.name)) {
    if (unused_name(graph, target.name) != target.name) {
      fail(ErrorCode::InvalidArgument, "the model has a value '{}': give the target another name",
           target.name);
    }
    graph.inputs.push_back(target);
  }
  const std::string name = unused_name(graph, "loss");
  NodeDef& node = graph.nodes.emplace_back(
      NodeDef{name, loss->second, kDomain, "", {prediction->name, target.name}, {name}});
  if (options.class_axis) set_attribute(node, "axis", *options.class_axis);
  return {name, DType::F32, std::vector<Axis>()};
}

void check_trainable(const std::string& name, DType type) {
  if (is_float(type) && bits_of(type) >= 16) return;
  fail(ErrorCode::InvalidArgument, "'{}' is {}, and only floats of 16 bits or more can be trained",
       name, name_of(type));
}

Task<std::set<std::string>> choose_trainable(const Candidates& candidates,
                                             std::vector<std::string> wanted,
                                             const std::map<std::string, Parameter>& saved) {
  const GraphDef& graph = candidates.graph;
  if (wanted.empty()) {
    fail(ErrorCode::InvalidArgument,
         "trainable is empty, so nothing would learn; leave it out to train all weights");
  }
  std::erase(wanted, TrainingOptions::kDefaultWeights);
  std::set<std::string> names;
  for (const auto& [name, parameter] : saved) {
    if (!graph.initializers.contains(name)) {
      fail(ErrorCode::InvalidArgument,
           "the checkpoint does not fit the model, which has no weight '{}'", name);
    }
    if (wanted.empty() && parameter.trainable) names.insert(name);
  }
  std::vector<std::string> patterns;
  for (const std::string& name : wanted) {
    if (graph.initializers.contains(name)) {
      names.insert(name);
    } else {
      patterns.push_back(name);
    }
  }
  if (names.empty() || !patterns.empty()) {
    std::set<std::string> weights = co_await default_weights(candidates);
    if (weights.empty()) {
      fail(ErrorCode::InvalidArgument,
           "the model has no weights to train; to train another constant, give its name");
    }
    if (!patterns.empty()) weights = matching(patterns, weights, graph, candidates.provenance);
    names.merge(weights);
  }
  for (const std::string& name : names) check_trainable(name, graph.initializers.at(name)->dtype);
  co_return names;
}

/// A norm learns statistics if it was saved so, or its scale or bias is trained. Returns their
/// names.
std::set<std::string> choose_learning_norms(Course& course,
                                            const std::set<std::string>& trainable) {
  const GraphDef& graph = course.train.graph;
  std::set<std::string> statistics;
  for (const NodeDef& node : graph.nodes) {
    if (!is_standard(node, "BatchNormalization") || node.inputs.size() != 5) continue;
    const std::span inputs(node.inputs);
    const bool trains = trainable.contains(inputs[1]) || trainable.contains(inputs[2]);
    if (node.outputs.empty() || (!trains && !learns_statistics(node))) continue;
    course.learning_norms.insert(node.outputs[0]);
    for (const std::string& name : inputs.subspan(3)) {
      const auto found = graph.initializers.find(name);
      if (found != graph.initializers.end() && is_float(found->second->dtype))
        statistics.insert(name);
    }
  }
  return statistics;
}

/// Dropout is on, whatever the file says, unless the caller has an input to say it with.
void enable_dropout(GraphDef& graph) {
  for (NodeDef& node : graph.nodes) {
    if (!is_standard(node, "Dropout")) continue;
    node.domain = kDomain;
    if (node.inputs.size() > 2 && !find(graph.inputs, node.inputs[2])) node.inputs.resize(2);
  }
}

/// Makes parameters of the weights that are trained, and sets what is exported.
Task<> add_weights(Course& course, const TrainingOptions& options, const Provenance& provenance,
                   std::map<std::string, Parameter> earlier, Constants& constants) {
  GraphDef& graph = course.train.graph;
  const Candidates candidates{graph, expose_weights(graph), provenance, constants};
  const std::map<std::string, std::string> originals = co_await untie(candidates, earlier);
  const std::set<std::string> trainable =
      co_await choose_trainable(candidates, options.trainable, earlier);
  const std::set<std::string> statistics = choose_learning_norms(course, trainable);
  for (const std::string& name : graph.initializer_order) {
    const bool trains = trainable.contains(name) && !statistics.contains(name);
    // A checkpoint has the copies with their original, which shows that they were untied.
    const auto copy = originals.find(name);
    const bool follows = copy != originals.end() && !graph.initializers.contains(copy->second);
    if (!trains && !follows && !statistics.contains(name) && !earlier.contains(name)) continue;
    const Constant* initial = graph.initializers.extract(name).mapped();
    Parameter parameter{name};
    if (earlier.contains(name)) {
      parameter = std::move(earlier[name]);
      parameter.value = fitted(parameter, initial->dtype, initial->shape);
    } else {
      parameter.value = converted(co_await constants.load(initial), DType::F32);
    }
    parameter.trainable = trains;
    course.progress.parameters.push_back(std::move(parameter));
    course.declared_types.push_back(initial->dtype);
  }
  course.inference = course.train;
}

}  // namespace

Task<Course> course_for_model(ModelDef model, Provenance provenance, TrainingOptions options,
                              std::optional<Progress> saved, Constants& constants) {
  if (saved && saved->nominal) {
    fail(ErrorCode::InvalidArgument, "a nominal checkpoint has no values to go on from");
  }
  unlist_weights(model);
  Course course{.train = std::move(model),
                .optimizer = rule_of(options.optimizer),
                .progress = std::move(saved).value_or(Progress())};
  // Far apart, so that no two seeds share a stream.
  if (!course.progress.draws) course.progress.draws = options.seed * 0x9e3779b97f4a7c15;

  std::map<std::string, Parameter> earlier;
  for (Parameter& parameter : std::exchange(course.progress.parameters, {}))
    earlier[parameter.name] = parameter;

  if (options.lora) {
    add_adapter(course, options, provenance, std::move(earlier), constants);
  } else {
    co_await add_weights(course, options, provenance, std::move(earlier), constants);
  }
  set_eval_mode(course.inference->graph);
  GraphDef& graph = course.train.graph;
  const ValueInfo loss = add_loss(graph, options);
  course.eval = course.train;
  std::vector<ValueInfo>& outputs = course.eval->graph.outputs;
  std::erase_if(outputs, [&](const ValueInfo& output) { return output.name == loss.name; });
  outputs.insert(outputs.begin(), loss);
  set_eval_mode(course.eval->graph);
  graph.outputs = {loss};
  enable_dropout(graph);
  co_return course;
}

}  // namespace sanderling::training
