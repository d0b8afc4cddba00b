#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {

void repeat_factors(Graph& graph) {
  rewrite(graph, [](const Node& node, const Uses& uses) -> std::vector<Value> {
    if (!node.as<op::Broadcast>()) return {};
    const Value repeated = node.operands[0];
    const Value product = without_reshape(repeated);
    const auto is_scale = [](Value x) { return without_views(x).as<op::Quantize>() != nullptr; };
    if (uses.of(product) > 1 || std::ranges::none_of(match(product, Opcode::Mul), is_scale))
      return {};
    // Arithmetic on values would again compute it at its own shape.
    const Shape shape = node.result().shape();
    std::vector<Value> operands = product.node->operands;
    for (Value& operand : operands) operand = broadcast(reshape(operand, repeated.shape()), shape);
    return {node.graph->add(op::Map{product.as<op::Map>()->program, shape}, operands)};
  });
}

}  // namespace sanderling
