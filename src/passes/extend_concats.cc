#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {

void extend_concats(Graph& graph) {
  // A tree of the Concats so far, in which each branch is a part. The roots are the axes.
  std::map<std::array<int, 3>, int> branches;  // from a place, by a node and its result
  std::vector<Value> joined(Graph::kMaxRank);  // at each place, the Concat that ends there
  rewrite(graph, [&](const Node& node, const Uses&) -> std::vector<Value> {
    const auto* join = node.as<op::Concat>();
    if (!join) return {};
    int place = join->axis;
    std::vector<Value> parts;
    for (const Value operand : node.operands) {
      const auto [branch, is_new] =
          branches.try_emplace({place, operand.node->id, operand.index}, joined.size());
      if (is_new) joined.emplace_back();
      place = branch->second;
      parts.push_back(operand);
      if (joined[place]) parts = {joined[place]};
    }
    return {joined[place] = concat(std::move(parts), join->axis)};
  });
}

}  // namespace sanderling
