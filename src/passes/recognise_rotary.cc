// PyTorch writes a rotary embedding with Concat(-x[n:], x[:n]). As a flipped view and a sign, that
// costs no copy and fuses with the rest.
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

Value recognise(const Node& node) {
  const auto* join = node.as<op::Concat>();
  if (!join || node.operands.size() != 2 || join->axis != node.result().rank() - 1) return {};
  const std::vector<Value> negated = match(node.operands[0], Opcode::Neg);
  if (negated.empty() || !negated[0].as<op::Slice>() || !is_float(negated[0].dtype())) return {};
  const Value x = negated[0].node->operands[0];
  const Dim half = node.operands[1].dim(-1);
  if (x.shape() != node.results[0].shape || x.dim(-1) != 2 * half ||
      negated[0] != slice(x, -1, half, half) || node.operands[1] != slice(x, -1, 0, half)) {
    return {};
  }
  Shape halves = x.shape();
  halves.back() = 2;
  halves.push_back(half);
  const Value sign = unsqueeze(iota(x.graph(), x.dtype(), 2) * 2 - 1, 1);
  return reshape(flip(reshape(x, halves), -2) * sign, x.shape());
}

}  // namespace

void recognise_rotary(Graph& graph) {
  rewrite(graph, [](const Node& node, const Uses&) { return one_or_none(recognise(node)); });
}

}  // namespace sanderling
