#include "training/lora.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "onnx/file/sort.h"
#include "training/layers.h"
#include "training/weights.h"

namespace sanderling::training {
namespace {

/// A checkpoint's shapes tell the rank, and this property the alpha.
constexpr const char* kAlphaProperty = "lora_alpha";
/// For a model that has no standard operator of its own.
constexpr int kOpset = 13;

/// A layer, and the names of its factors. Their layout is Olive's: [depth, rank], [rank, columns].
struct Target {
  Layer layer;
  std::string a, b;
};

double checked_alpha(const TrainingOptions& options) {
  const Lora& lora = options.lora.value();
  if (options.trainable != TrainingOptions().trainable) {
    fail(ErrorCode::InvalidArgument,
         "with lora only the adapter is trained: leave trainable out, and give lora targets");
  }
  if (lora.rank < 1) fail(ErrorCode::InvalidArgument, "the rank cannot be {}", lora.rank);
  const double alpha = lora.alpha.value_or(lora.rank);
  if (!(alpha > 0 && std::isfinite(static_cast<float>(alpha)))) {
    fail(ErrorCode::InvalidArgument, "alpha should be a positive number");
  }
  return alpha;
}

void note_alpha(Progress& progress, float alpha) {
  for (const auto& [key, value] : progress.properties) {
    if (key != kAlphaProperty) continue;
    if (std::holds_alternative<float>(value) && std::get<float>(value) == alpha) return;
    fail(ErrorCode::InvalidArgument, "the checkpoint was trained with another alpha");
  }
  progress.properties.emplace_back(kAlphaProperty, alpha);
}

/// Uniform within 1 / sqrt(depth) of zero, as a new Linear's weights are in PyTorch. The standard
/// fixes what this engine gives, but not what a distribution makes of it.
Tensor random_factor(int64_t depth, int64_t rank, std::mt19937_64& engine) {
  Tensor factor(DType::F32, {depth, rank});
  const double bound = 1 / std::sqrt(static_cast<double>(depth));
  for (float& element : factor.elements<float>())
    element = static_cast<float>((static_cast<double>(engine() >> 11) * 0x1p-52 - 1) * bound);
  return factor;
}

void add_parameter(Course& course, Parameter fresh, DType type,
                   std::map<std::string, Parameter>& saved) {
  if (auto earlier = saved.extract(fresh.name)) {
    earlier.mapped().value = fitted(earlier.mapped(), type, fresh.value.shape());
    fresh = std::move(earlier.mapped());
  }
  fresh.trainable = true;
  course.progress.parameters.push_back(std::move(fresh));
  course.declared_types.push_back(type);
}

/// Has each layer give its result plus x * A * B * scale.
void add_branches(GraphDef& graph, std::span<const Target> targets, double scale,
                  Constants& constants) {
  const Tensor factor = Tensor::copy_of(std::vector{static_cast<float>(scale)}, {});
  for (const auto& [layer, a, b] : targets) {
    const auto named = [&](const char* part) { return unused_name(graph, layer.name + part); };
    const auto add_node = [&](const char* op_type, std::vector<std::string> inputs,
                              const std::string& output) {
      graph.nodes.push_back({output, op_type, "", "", std::move(inputs), {output}});
      return output;
    };
    std::string low = add_node("MatMul", {graph.nodes[layer.node].inputs[0], a}, named(".lora_A"));
    if (scale != 1) {
      const std::string scaling = named(".lora_scale");
      add_initializer(graph, scaling, constants.add(converted(factor, layer.dtype)));
      low = add_node("Mul", {low, scaling}, named(".lora_scaled"));
    }
    const std::string change = add_node("MatMul", {low, b}, named(".lora_B"));
    const std::string base = named(".base");
    const std::string sum = std::exchange(graph.nodes[layer.node].outputs[0], base);
    add_node("Add", {base, change}, sum);
    graph.nodes.back().name = change + ".sum";
  }
  onnx::sort_nodes(graph.nodes);
}

/// Makes the factors inputs of any rank. By default it is zero, which adds nothing.
void add_empty_factors(GraphDef& graph, std::span<const Target> targets, Constants& constants) {
  const Axis rank{.name = "lora_rank"};
  for (const auto& [layer, a, b] : targets) {
    graph.inputs.push_back({a, layer.dtype, std::vector<Axis>{{layer.depth}, rank}});
    graph.inputs.push_back({b, layer.dtype, std::vector<Axis>{rank, {layer.columns}}});
    add_initializer(graph, a, constants.add(Tensor(layer.dtype, {layer.depth, 0})));
    add_initializer(graph, b, constants.add(Tensor(layer.dtype, {0, layer.columns})));
  }
}

}  // namespace

void add_adapter(Course& course, const TrainingOptions& options, const Provenance& provenance,
                 std::map<std::string, Parameter> saved, Constants& constants) {
  const double alpha = checked_alpha(options);
  const Lora& lora = options.lora.value();
  GraphDef& graph = course.train.graph;
  expose_weights(graph);
  // The exported model has to be the one that was given.
  freeze_statistics(graph);
  course.train.info.opsets.try_emplace("", kOpset);

  std::vector<Target> targets;
  std::mt19937_64 engine(options.seed);
  for (const Layer& layer : choose_layers(graph, provenance, lora.targets)) {
    const Target& target =
        targets.emplace_back(Target{layer, unused_name(graph, layer.name + ".lora_A.weight"),
                                    unused_name(graph, layer.name + ".lora_B.weight")});
    add_parameter(course,
                  {.name = target.a, .value = random_factor(layer.depth, lora.rank, engine)},
                  layer.dtype, saved);
    add_parameter(course, {.name = target.b, .value = {DType::F32, {lora.rank, layer.columns}}},
                  layer.dtype, saved);
  }
  if (!saved.empty()) {
    fail(ErrorCode::InvalidArgument, "the checkpoint does not fit the adapter, which has no '{}'",
         saved.begin()->first);
  }
  note_alpha(course.progress, static_cast<float>(alpha));

  const double scale = alpha / lora.rank;
  course.lora_scale = scale;
  GraphDef& exported = course.inference.emplace(course.train).graph;
  add_empty_factors(exported, targets, constants);
  add_branches(exported, targets, 1, constants);
  add_branches(graph, targets, scale, constants);
}

AdapterFile adapter_of(const Course& course, std::span<const Tensor> values) {
  AdapterFile file;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto scale = static_cast<float>(i % 2 == 1 ? course.lora_scale.value() : 1);
    const Tensor scaled = converted(values[i], DType::F32);
    for (float& element : scaled.elements<float>()) element *= scale;
    file.parameters[course.progress.parameters[i].name] =
        converted(scaled, course.declared_types[i]);
  }
  return file;
}

}  // namespace sanderling::training
