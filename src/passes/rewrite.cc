#include "passes/rewrite.h"

#include <algorithm>
#include <cmath>

namespace sanderling {
namespace {

std::vector<Value> each(std::vector<Value> values, const Replaced& replaced) {
  for (Value& value : values) value = replaced(value);
  return values;
}

}  // namespace

std::vector<Value> rebuild(const Node& node, std::vector<Value> operands) {
  if (operands == node.operands) {
    std::vector<Value> same(node.results.size());
    for (int i = 0; i < std::ssize(same); ++i) same[i] = node.result(i);
    return same;
  }
  // These three go through the builder, which merges a view with the one below it.
  if (const auto* view = node.as<op::Reshape>()) return {reshape(operands[0], view->shape)};
  if (const auto* view = node.as<op::Permute>()) return {permute(operands[0], view->order)};
  if (const auto* view = node.as<op::Broadcast>()) return {broadcast(operands[0], view->shape)};
  if (node.epilogue.empty()) return node.graph->add_all(node.op, std::move(operands));
  return {node.graph->add_fused(node, std::move(operands), node.epilogue)};
}

Uses::Uses(const Graph& graph) {
  for (const Value output : graph.outputs) add(output, 1);
  for (const Node* node : graph.live_nodes()) {
    for (const Value operand : node->operands) add(operand, 1);
  }
}

int Uses::of(Value value) const {
  const auto found = counts_.find({value.node->id, value.index});
  return found == counts_.end() ? 0 : found->second;
}

void replace(Graph& graph,
             const std::function<std::vector<Value>(const Node& old, const Replaced&)>& choose) {
  std::vector<std::vector<Value>> replacements(graph.node_count());
  const Replaced replaced = [&](Value old) { return replacements[old.node->id][old.index]; };
  for (const Node* node : graph.live_nodes()) {
    graph.origins = node->origins;
    std::vector<Value> results = choose(*node, replaced);
    if (results.empty()) results = rebuild(*node, each(node->operands, replaced));
    replacements[node->id] = std::move(results);
  }
  graph.outputs = each(graph.outputs, replaced);
}

void rewrite(Graph& graph, const Rule& rule) {
  const Uses before(graph);
  Uses uses = before;
  replace(graph, [&](const Node& old, const Replaced& replaced) {
    std::vector<Value> results = rebuild(old, each(old.operands, replaced));
    if (results[0].node->op.index() == old.op.index()) {  // else it has folded away
      std::vector<Value> better = rule(*results[0].node, uses);
      if (!better.empty()) results = std::move(better);
    }
    for (int i = 0; i < std::ssize(results); ++i) {
      if (results[i] != old.result(i)) uses.add(results[i], before.of(old.result(i)));
    }
    return results;
  });
}

void absorb_origins(const Node& absorbed) {
  std::vector<const Origin*>& origins = absorbed.graph->origins;
  std::erase_if(origins,
                [&](auto* origin) { return std::ranges::count(absorbed.origins, origin); });
  origins.insert(origins.begin(), absorbed.origins.begin(), absorbed.origins.end());
}

std::vector<Value> match(Value value, Opcode opcode) {
  const auto* map = value ? value.as<op::Map>() : nullptr;
  if (!map || map->program.back().opcode != opcode) return {};
  std::vector<Value> arguments;
  for (int i = 0; i < arity_of(opcode); ++i) {
    const Instruction& source = map->program[map->program.back().args[i]];
    if (source.opcode == Opcode::Input) {
      arguments.push_back(without_broadcast(value.node->operands[source.immediate.value()]));
    } else if (source.opcode == Opcode::Immediate) {
      arguments.push_back(literal(value.graph(), source.type, {}, {source.immediate}));
    } else {
      return {};
    }
  }
  return arguments;
}

WithNumber match_number(Value value, Opcode opcode) {
  if (!value || !is_float(value.dtype())) return {};
  const std::vector<Value> arguments = match(value, opcode);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (const auto number = uniform_value(arguments[i])) return {arguments[1 - i], *number};
  }
  const std::vector<Value> quotient = match(value, Opcode::Div);
  if (opcode == Opcode::Mul && !quotient.empty()) {
    const std::optional<double> divisor = uniform_value(quotient[1]);
    if (divisor && *divisor != 0) return {quotient[0], 1 / *divisor};
  }
  return {};
}

bool is_moderate(double factor) { return std::abs(factor) > 1e-4 && std::abs(factor) < 1e4; }

}  // namespace sanderling
