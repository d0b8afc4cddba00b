#include "passes/cuts.h"

#include <algorithm>

namespace sanderling {
namespace {

Cuts cuts_of_view(const Node& node, int axis) {
  const Shape& shape = node.results[0].shape;
  const Shape& source = node.operands[0].shape();
  if (const auto* permute = node.as<op::Permute>()) return std::vector{permute->order[axis]};
  if (node.as<op::Broadcast>()) return std::vector{source[axis] == shape[axis] ? axis : kWhole};
  if (const auto* slice = node.as<op::Slice>())
    return slice->axis == axis ? Cuts() : std::vector{axis};
  const Dim outer = product(std::span(shape).first(axis));
  for (int same = 0; same < std::ssize(source); ++same) {
    if (source[same] == shape[axis] && product(std::span(source).first(same)) == outer)
      return std::vector{same};
  }
  return std::nullopt;
}

}  // namespace

Cuts cuts_of(const Node& node, int axis) {
  if (is_view(node.op)) return cuts_of_view(node, axis);
  const int rank = node.result().rank();
  std::vector<int> cuts(node.operands.size(), kWhole);
  if (node.as<op::MatMul>()) {
    if (axis < rank - 1) cuts[0] = axis;
    if (axis == rank - 1) cuts[1] = node.operands[1].rank() - 1;
    if (axis < rank - 2 && node.operands[1].rank() == rank) cuts[1] = axis;
    return cuts;
  }
  if (node.as<op::BlockMatMul>()) {
    if (axis < rank - 1) cuts[0] = axis;
    if (axis == rank - 1) std::fill(cuts.begin() + 1, cuts.end(), 0);
    return cuts;
  }
  if (const auto* experts = node.as<op::ExpertMatMul>()) {
    if (axis < rank - 1) cuts[0] = cuts[experts->choices_operand()] = axis;
    if (axis == rank - 1) std::fill(cuts.begin() + 1, cuts.end(), 1);
    if (axis == rank - 1) cuts[experts->choices_operand()] = kWhole;
    return cuts;
  }
  if (const auto* attention = node.as<op::Attention>()) {
    if (axis == 0) std::fill(cuts.begin(), cuts.end() - attention->sinks, 0);
    if (axis == 0) return cuts;
    if (axis != 1) return std::nullopt;
    cuts[0] = 1;
    // The bias and the mask.
    std::fill(cuts.begin() + 3, cuts.end() - attention->sinks - attention->ragged, 2);
    return cuts;
  }
  const auto is_independent = [&]<class T>(const T& some) {
    if constexpr (std::is_same_v<T, op::Gather> || std::is_same_v<T, op::TopK>) return false;
    if constexpr (requires { some.window; }) return axis == 0;
    if constexpr (requires { some.before; }) return some.before[axis] == 0 && some.after[axis] == 0;
    if constexpr (requires { some.axes; }) return std::ranges::count(some.axes, axis) == 0;
    if constexpr (requires { some.axis; }) return some.axis != axis;
    return std::is_same_v<T, op::Map>;
  };
  if (!std::visit(is_independent, node.op)) return std::nullopt;
  if (node.as<op::Map>() || node.as<op::Concat>() || node.as<op::Norm>())
    return std::vector(cuts.size(), axis);
  cuts[0] = axis;
  return cuts;
}

Value compute_part(const Node& node, const Part& part, std::vector<Value> operands) {
  Op op = node.op;
  std::visit(
      [&](auto& some) {
        if constexpr (requires { some.shape; }) some.shape[part.axis] = part.length;
      },
      op);
  auto* attention = std::get_if<op::Attention>(&op);
  if (attention && attention->causal && part.axis == 1) {
    attention->causal_offset = attention->causal_offset + part.start;
  }
  node.graph->origins = node.origins;
  return node.graph->add(std::move(op), std::move(operands));
}

}  // namespace sanderling
