#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

/// A product takes its input as F32, and each group of its threads would round all of a row again.
Program without_narrowing(Program program) {
  const int before = static_cast<int>(program.size()) - 2;
  const bool narrows = before >= 0 && program.back().opcode == Opcode::Cast &&
                       program.back().args[0] == before && program[before].type == DType::F32;
  if (narrows) program.pop_back();
  return program;
}

/// `node` with `source`, the maker of its input, fused in front.
std::optional<Node> with_prologue(Node node, const Node& source) {
  auto* experts = std::get_if<op::ExpertMatMul>(&node.op);
  auto& product = experts ? experts->product : std::get<op::BlockMatMul>(node.op);
  const auto* norm = source.as<op::Norm>();
  if (norm && source.own_operands == 1 && norm->axes == std::vector{source.result().rank() - 1}) {
    product.norm = *norm;
    product.prologue = without_narrowing(source.epilogue);
  } else if (source.as<op::Map>() && !source.operands.empty()) {
    product.prologue = source.as<op::Map>()->program;
  } else {
    return std::nullopt;
  }
  node.operands[0] = source.operands[0];
  node.operands.insert(node.operands.begin() + node.own_operands, source.operands.begin() + 1,
                       source.operands.end());
  node.own_operands += static_cast<int>(source.operands.size()) - 1;
  return node;
}

}  // namespace

void fuse_prologues(Graph& graph, const Preference& preference) {
  rewrite(graph, [&](const Node& node, const Uses& uses) -> std::vector<Value> {
    const bool takes_one = node.as<op::BlockMatMul>() || node.as<op::ExpertMatMul>();
    if (!takes_one || uses.of(node.operands[0]) != 1) return {};
    const Node& source = *node.operands[0].node;
    const std::optional<Node> fused = with_prologue(node, source);
    const int provider = preference(node);
    if (!fused || preference(source) != provider || preference(*fused) != provider) return {};
    graph.origins.insert(graph.origins.end(), source.origins.begin(), source.origins.end());
    return {fused->epilogue.empty() ? graph.add(fused->op, fused->operands)
                                    : graph.add_fused(*fused, fused->operands, fused->epilogue)};
  });
}

}  // namespace sanderling
