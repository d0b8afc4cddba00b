#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

/// The Reduce, if `value` is a mean that has kept its axes.
const Node* as_mean(Value value) {
  const auto* reduce = value ? value.as<op::Reduce>() : nullptr;
  return reduce && reduce->kind == op::Reduce::Mean ? value.node : nullptr;
}

Value under_root(Value value) {
  const std::vector<Value> power = match(value, Opcode::Pow);
  if (!power.empty() && uniform_value(power[1]) == 0.5) return power[0];
  const std::vector<Value> root = match(value, Opcode::Sqrt);
  return root.empty() ? Value() : root[0];
}

/// v, if `value` is 1 / sqrt(v).
Value under_inverse_root(Value value) {
  const std::vector<Value> quotient = match(value, Opcode::Div);
  if (!quotient.empty() && uniform_value(quotient[0]) == 1.0) return under_root(quotient[1]);
  const std::vector<Value> power = match(value, Opcode::Pow);
  return !power.empty() && uniform_value(power[1]) == -0.5 ? power[0] : Value();
}

/// The Norm that is x / sqrt(variance), if `variance` is mean(x * x), with or without an epsilon.
Value as_norm(Value x, Value variance) {
  const WithNumber padded = match_number(variance, Opcode::Add);
  const Node* mean_square = as_mean(padded.value ? padded.value : variance);
  if (!mean_square || match(mean_square->operands[0], Opcode::Mul) != std::vector{x, x}) return {};

  const std::vector<Value> difference = match(x, Opcode::Sub);
  const Node* mean = difference.empty() ? nullptr : as_mean(difference[1]);
  const bool centered = mean && mean->op == mean_square->op && mean->operands[0] == difference[0];
  absorb_origins(centered ? *mean : *mean_square);
  const op::Norm norm{mean_square->as<op::Reduce>()->axes, centered, padded.number};
  return x.graph().add(norm, {centered ? difference[0] : x});
}

Value recognise(Value value) {
  const std::vector<Value> quotient = match(value, Opcode::Div);
  if (!quotient.empty()) return as_norm(quotient[0], under_root(quotient[1]));
  const std::vector<Value> factors = match(value, Opcode::Mul);
  for (size_t i = 0; i < factors.size(); ++i) {
    if (const Value norm = as_norm(factors[i], under_inverse_root(factors[1 - i]))) return norm;
  }
  return {};
}

}  // namespace

void recognise_norms(Graph& graph) {
  rewrite(graph,
          [](const Node& node, const Uses&) { return one_or_none(recognise(node.result())); });
}

}  // namespace sanderling
