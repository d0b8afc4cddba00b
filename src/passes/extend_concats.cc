#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {

void extend_concats(Graph& graph) {
  using Parts = std::vector<std::pair<int, int>>;
  std::map<std::pair<int, Parts>, Value> joined;  // by axis and parts
  rewrite(graph, [&](const Node& node, const Uses&) -> std::vector<Value> {
    const auto* join = node.as<op::Concat>();
    if (!join) return {};
    std::pair<int, Parts> key{join->axis, {}};
    std::vector<Value> parts;
    for (const Value operand : node.operands) {
      key.second.emplace_back(operand.node->id, operand.index);
      parts.push_back(operand);
      if (const auto earlier = joined.find(key); earlier != joined.end()) parts = {earlier->second};
    }
    return {joined[key] = concat(std::move(parts), join->axis)};
  });
}

}  // namespace sanderling
