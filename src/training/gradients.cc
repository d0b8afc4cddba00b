#include "training/gradients.h"

#include <algorithm>

#include "base/fail.h"
#include "graph/decompose.h"
#include "training/backward.h"

namespace sanderling::training {
namespace {

/// For an op with no rule of its own.
void differentiate_parts(const Backward& back) {
  const Value parts = decompose(back.node);
  if (!parts) back.refuse();
  back.tape.add(parts, back.dy);
}

void apply_rule(const Backward& back) {
  const auto apply_to = [&](const auto& some) {
    if constexpr (requires { differentiate(some, back); }) {
      differentiate(some, back);
    } else {
      differentiate_parts(back);
    }
  };
  std::visit(apply_to, back.node.op);
}

}  // namespace

void Backward::refuse() const {
  fail(ErrorCode::Unsupported, "{}: {} has no gradient", describe_origin(node), describe_op(node));
}

Tape::Tape(std::span<const Value> variables) {
  for (const Value variable : variables) varies_[variable.node] = true;
}

bool Tape::varies(Value value) {
  if (!is_float(value.dtype())) return false;
  const auto is_unknown = [&](Value x) { return is_float(x.dtype()) && !varies_.contains(x.node); };
  // Without recursion, as a model may be very deep.
  for (std::vector path = {value}; !path.empty() && is_unknown(value);) {
    const std::vector<Value>& operands = path.back().node->operands;
    if (const auto unknown = std::ranges::find_if(operands, is_unknown);
        unknown != operands.end()) {
      path.push_back(*unknown);
      continue;
    }
    varies_[path.back().node] = std::ranges::any_of(
        operands, [&](Value x) { return is_float(x.dtype()) && varies_.at(x.node); });
    path.pop_back();
  }
  return varies_.at(value.node);
}

void Tape::add(Value value, Value gradient) {
  if (!varies(value)) return;
  const Pending none = {value.node, std::vector<Value>(value.node->results.size())};
  Value& sum = pending_.try_emplace(value.node->id, none).first->second.gradients[value.index];
  gradient = broadcast(cast(gradient, value.dtype()), value.shape());
  sum = sum ? sum + gradient : gradient;
}

void Tape::propagate() {
  while (!pending_.empty()) {
    const auto [node, gradients] = pending_.extract(std::prev(pending_.end())).mapped();
    node->graph->origins = node->origins;
    if (is_leaf(node->op)) {
      Value& sum = finished_[node];
      sum = sum ? sum + gradients[0] : gradients[0];
    } else {
      apply_rule({*node, gradients[0], *this});
    }
  }
}

Value Tape::gradient_of(Value leaf) const {
  const auto found = finished_.find(leaf.node);
  return found == finished_.end() ? Value() : found->second;
}

Value zeros(Graph& graph, DType type, const Shape& shape) {
  return broadcast(real(graph, type, 0), shape);
}

std::vector<Value> gradients(Value loss, std::span<const Value> variables) {
  Graph& graph = loss.graph();
  Tape tape(variables);
  tape.add(loss, real(graph, loss.dtype(), 1));
  tape.propagate();
  std::vector<Value> results;
  for (const Value variable : variables) {
    const Value gradient = tape.gradient_of(variable);
    results.push_back(gradient ? gradient : zeros(graph, variable.dtype(), variable.shape()));
  }
  return results;
}

}  // namespace sanderling::training
