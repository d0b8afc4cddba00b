#include "training/weights.h"

#include <algorithm>

#include "onnx/file/sort.h"

namespace sanderling::training {
namespace {

/// From this input on, an operator takes settings.
constexpr std::pair<std::string_view, size_t> kSettings[] = {
    {"BatchNormalization", 3},
    {"Clip", 1},
    {"DequantizeLinear", 1},
    {"Dropout", 1},
    {"GatherBlockQuantized", 2},
    {"GroupQueryAttention", 7},
    {"MatMulBnb4", 1},
    {"MatMulNBits", 1},
    {"NegativeLogLikelihoodLoss", 2},
    {"OneHot", 1},
    {"Pad", 1},
    {"Pow", 1},
    {"QuantizeLinear", 1},
    {"Resize", 1},
    {"RotaryEmbedding", 1},
    {"SoftmaxCrossEntropyLoss", 2},
    {"Upsample", 1},
};

}  // namespace

std::set<std::string> expose_weights(GraphDef& graph) {
  std::map<std::string, int> readers;
  for (const NodeDef& node : graph.nodes) {
    for (const std::string_view name : onnx::names_read_by(node)) ++readers[std::string(name)];
  }
  std::set<std::string> from_nodes;
  std::vector<NodeDef> others;
  for (NodeDef& node : graph.nodes) {
    const Constant* weight = nullptr;
    const onnx::Attribute* value = attribute_of(node, "value");
    if (is_standard(node, "Constant") && value) weight = value->tensor;
    const bool copies = is_standard(node, "Identity") && node.inputs.size() == 1 &&
                        graph.initializers.contains(node.inputs[0]) && readers[node.inputs[0]] > 1;
    if (copies) weight = graph.initializers.at(node.inputs[0]);

    if (!weight || !is_float(weight->dtype) || node.outputs.size() != 1 ||
        !graph.initializers.emplace(node.outputs[0], weight).second) {
      others.push_back(std::move(node));
      continue;
    }
    graph.initializer_order.push_back(node.outputs[0]);
    if (!copies || from_nodes.contains(node.inputs[0])) from_nodes.insert(node.outputs[0]);
  }
  graph.nodes = std::move(others);
  return from_nodes;
}

std::set<std::string> all_trainable(const GraphDef& graph,
                                    const std::set<std::string>& from_nodes) {
  std::set<std::string_view> read, settings;
  for (const NodeDef& node : graph.nodes) {
    for (const std::string_view name : onnx::names_read_by(node)) read.insert(name);
    for (const auto& [op_type, first] : kSettings) {
      if (node.op_type != op_type) continue;
      for (size_t i = first; i < node.inputs.size(); ++i) settings.insert(node.inputs[i]);
    }
  }
  std::set<std::string> weights, inline_weights;
  for (const auto& [name, constant] : graph.initializers) {
    if (!is_float(constant->dtype) || bits_of(constant->dtype) < 16 || constant->shape.empty() ||
        !read.contains(name) || settings.contains(name)) {
      continue;
    }
    (from_nodes.contains(name) ? inline_weights : weights).insert(name);
  }
  return weights.empty() ? inline_weights : weights;
}

}  // namespace sanderling::training
