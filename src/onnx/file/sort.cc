#include "onnx/file/sort.h"

#include <set>
#include <unordered_map>

namespace sanderling::onnx {
namespace {

using Names = std::vector<std::string_view>;

std::vector<size_t> sorted_order(const std::vector<NodeDef>& nodes) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) {
      if (!name.empty() && !producers.emplace(name, i).second) {
        fail(ErrorCode::InvalidModel, "the value '{}' is defined twice", name);
      }
    }
  }

  // Depth first, on a stack of our own because a chain of nodes may have any length.
  enum class Mark : uint8_t { New, Open, Done };
  std::vector<Mark> marks(nodes.size(), Mark::New);
  std::vector<std::pair<size_t, Names>> stack;
  const auto open = [&](size_t node) {
    marks[node] = Mark::Open;
    stack.emplace_back(node, names_read_by(nodes[node]));
  };
  std::vector<size_t> order;
  for (size_t root = 0; root < nodes.size(); ++root) {
    if (marks[root] == Mark::New) open(root);
    while (!stack.empty()) {
      auto& [node, waiting_for] = stack.back();
      if (waiting_for.empty()) {
        marks[node] = Mark::Done;
        order.push_back(node);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(waiting_for.back());
      waiting_for.pop_back();
      if (producer == producers.end() || marks[producer->second] == Mark::Done) continue;
      if (marks[producer->second] == Mark::Open) {
        fail(ErrorCode::InvalidModel, "the graph has a cycle through the value '{}'",
             producer->first);
      }
      open(producer->second);
    }
  }
  return order;
}

}  // namespace

Names names_read_by(const NodeDef& node) {
  Names names(node.inputs.begin(), node.inputs.end());
  for (const Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    const GraphDef& graph = *attribute.graph;
    std::set<std::string_view> own;
    for (const ValueInfo& input : graph.inputs) own.insert(input.name);
    for (const auto& [name, constant] : graph.initializers) own.insert(name);
    for (const NodeDef& inner : graph.nodes) {
      for (const std::string_view name : names_read_by(inner)) {
        if (!own.contains(name)) names.push_back(name);
      }
      own.insert(inner.outputs.begin(), inner.outputs.end());
    }
    for (const ValueInfo& output : graph.outputs) {
      if (!own.contains(output.name)) names.emplace_back(output.name);
    }
  }
  return names;
}

void sort_nodes(std::vector<NodeDef>& nodes) {
  std::vector<NodeDef> sorted;
  sorted.reserve(nodes.size());
  for (const size_t index : sorted_order(nodes)) sorted.push_back(std::move(nodes[index]));
  nodes = std::move(sorted);
}

}  // namespace sanderling::onnx
