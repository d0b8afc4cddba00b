#include "graph/layout.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

Value sink(const Node& node) {
  const auto* map = node.as<op::Map>();
  if (!map) return {};
  // Of the whole tensors that it reads, the one computed last is the one it could fuse with.
  std::vector<View> views;
  Value latest;
  for (const Value operand : node.operands) {
    const auto& [base, layout] = views.emplace_back(view_of(operand));
    const bool is_computed = !base.node->operands.empty() && !is_view(base.node->op);
    if (is_computed && layout.is_dense() && base.size() == operand.size() &&
        (!latest || base.node->id > latest.node->id)) {
      latest = base;
    }
  }
  if (!latest) return {};

  const Shape& shape = latest.shape();
  std::vector<Value> operands = node.operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto& [base, layout] = views[i];
    if (!reshaped(layout, shape)) return {};
    const bool is_whole = layout.is_dense() && base.size() == latest.size();
    operands[i] = reshape(is_whole ? base : operands[i], shape);
  }
  return reshape(node.graph->add(op::Map{map->program, shape}, std::move(operands)), map->shape);
}

}  // namespace

void sink_reshapes(Graph& graph) {
  rewrite(graph, [](const Node& node, const Uses&) { return one_or_none(sink(node)); });
}

}  // namespace sanderling
