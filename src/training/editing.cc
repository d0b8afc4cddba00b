#include "training/editing.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "onnx/file/sort.h"

namespace sanderling::training {

bool is_standard(const NodeDef& node, std::string_view op_type) {
  return node.domain.empty() && node.op_type == op_type;
}

const onnx::Attribute* attribute_of(const NodeDef& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &onnx::Attribute::name);
  return found == node.attributes.end() ? nullptr : &*found;
}

int64_t integer_of(const NodeDef& node, std::string_view name, int64_t otherwise) {
  const onnx::Attribute* found = attribute_of(node, name);
  return found && found->ints.size() == 1 ? found->ints[0] : otherwise;
}

void set_attribute(NodeDef& node, const std::string& name, int64_t value) {
  std::erase_if(node.attributes, [&](const onnx::Attribute& old) { return old.name == name; });
  node.attributes.push_back({.name = name, .kind = onnx::Attribute::Kind::Int, .ints = {value}});
}

std::string unused_name(const GraphDef& graph, std::string wanted) {
  const auto defines = [&](const NodeDef& node) {
    return std::ranges::count(node.outputs, wanted);
  };
  while (graph.initializers.contains(wanted) || std::ranges::any_of(graph.nodes, defines) ||
         std::ranges::count(graph.inputs, wanted, &ValueInfo::name)) {
    wanted += '_';
  }
  return wanted;
}

void unlist_weights(ModelDef& model) {
  GraphDef& graph = model.graph;
  std::erase_if(graph.inputs,
                [&](const ValueInfo& input) { return graph.initializers.contains(input.name); });
  model.ir_version = std::max<int64_t>(model.ir_version, 4);  // before that they had to be listed
}

void prune(GraphDef& graph) {
  std::set<std::string> needed;
  for (const ValueInfo& output : graph.outputs) needed.insert(output.name);
  const auto is_needed = [&](const std::string& name) {
    return !name.empty() && needed.contains(name);
  };
  std::vector<NodeDef> kept;
  for (NodeDef& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    for (const std::string_view name : onnx::names_read_by(node)) needed.emplace(name);
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  std::erase_if(graph.inputs, [&](const ValueInfo& input) { return !is_needed(input.name); });
  std::erase_if(graph.initializers, [&](const auto& entry) { return !is_needed(entry.first); });
}

bool learns_statistics(const NodeDef& norm) {
  // Before opset 14 the further outputs say so.
  const onnx::Attribute* mode = attribute_of(norm, "training_mode");
  return mode ? std::ranges::count(mode->ints, 1) > 0
              : norm.outputs.size() > 1 && !norm.outputs[1].empty();
}

void freeze_statistics(GraphDef& graph) {
  for (NodeDef& node : graph.nodes) {
    if (!is_standard(node, "BatchNormalization")) continue;
    node.outputs.resize(1);
    if (attribute_of(node, "training_mode")) set_attribute(node, "training_mode", 0);
  }
}

void set_eval_mode(GraphDef& graph) {
  freeze_statistics(graph);
  for (NodeDef& node : graph.nodes) {
    if (is_standard(node, "Dropout") && node.inputs.size() > 2) node.inputs.resize(2);
  }
}

}  // namespace sanderling::training
