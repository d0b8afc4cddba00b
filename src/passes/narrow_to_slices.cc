#include <ranges>

#include "passes/cuts.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

/// A node of which all readers want the same part.
struct Narrowed {
  Part part;
  std::vector<int> cuts;
};

Cuts cuts_worth_making(const Node& node, int axis) {
  if (is_leaf(node.op) || node.results.size() != 1) return std::nullopt;
  // Along the last axis lie a product's weights, of which a part would be a second copy.
  if (axis == node.result().rank() - 1 && !is_view(node.op) && !node.as<op::Map>()) {
    return std::nullopt;
  }
  return cuts_of(node, axis);
}

std::map<const Node*, Narrowed> find_narrowed(const Graph& graph) {
  std::map<const Node*, std::optional<Part>> wanted;  // nothing stands for the whole
  const auto want = [&](Value value, const std::optional<Part>& part) {
    std::optional<Part>& so_far = wanted.try_emplace(value.node, part).first->second;
    if (so_far != part) so_far.reset();
  };
  for (const Value output : graph.outputs) want(output, std::nullopt);

  std::map<const Node*, Narrowed> narrowed;
  const std::vector<const Node*> nodes = graph.live_nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    const std::optional<Part> part = wanted[node];
    const Cuts cuts = part ? cuts_worth_making(*node, part->axis) : std::nullopt;
    const auto* slice = node->as<op::Slice>();
    if (part && cuts) narrowed[node] = {*part, *cuts};
    for (size_t i = 0; i < node->operands.size(); ++i) {
      std::optional<Part> its;
      if (part && cuts) {
        if ((*cuts)[i] != kWhole) its = Part{(*cuts)[i], part->start, part->length};
      } else if (slice && slice->step == 1) {
        its = Part{slice->axis, slice->start, slice->length};
      }
      want(node->operands[i], its);
    }
  }
  return narrowed;
}

}  // namespace

void narrow_to_slices(Graph& graph) {
  const std::map<const Node*, Narrowed> narrowed = find_narrowed(graph);
  if (narrowed.empty()) return;
  replace(graph, [&](const Node& old, const Replaced& replaced) -> std::vector<Value> {
    const auto found = narrowed.find(&old);
    if (found == narrowed.end()) {
      // Only the Slice that asked for a part reads it without being narrowed itself.
      const bool has_its_part = old.as<op::Slice>() && narrowed.contains(old.operands[0].node);
      return one_or_none(has_its_part ? replaced(old.operands[0]) : Value());
    }
    const auto& [part, cuts] = found->second;
    std::vector<Value> operands;
    for (size_t i = 0; i < cuts.size(); ++i) {
      const Value operand = replaced(old.operands[i]);
      const bool is_ready = cuts[i] == kWhole || narrowed.contains(old.operands[i].node);
      operands.push_back(is_ready ? operand : slice(operand, cuts[i], part.start, part.length));
    }
    return {compute_part(old, part, std::move(operands))};
  });
}

}  // namespace sanderling
