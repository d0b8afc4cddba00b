#include "onnx/file/model.h"

namespace sanderling::onnx {
namespace {

void collect(const GraphDef& graph, std::vector<const NodeDef*>& nodes) {
  for (const NodeDef& node : graph.nodes) {
    nodes.push_back(&node);
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph) collect(*attribute.graph, nodes);
    }
  }
}

}  // namespace

void complete_node(NodeDef& node) {
  std::map<std::string, Attribute> attributes;
  for (Attribute& attribute : node.attributes) {
    Attribute& place = attributes[attribute.name];
    place = std::move(attribute);
  }
  node.attributes.clear();
  for (auto& [name, attribute] : attributes) node.attributes.push_back(std::move(attribute));
  for (const std::string& output : node.outputs) {
    if (node.name.empty()) node.name = output;
  }
}

void add_initializer(GraphDef& graph, const std::string& name, const Constant* value) {
  if (graph.initializers.insert_or_assign(name, value).second) {
    graph.initializer_order.push_back(name);
  }
}

std::vector<const NodeDef*> all_nodes_of(const ModelDef& model) {
  std::vector<const NodeDef*> nodes;
  collect(model.graph, nodes);
  for (const FunctionDef& function : model.functions) collect(function.body, nodes);
  return nodes;
}

}  // namespace sanderling::onnx
