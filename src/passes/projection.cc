#include "passes/projection.h"

#include <algorithm>

namespace sanderling {
namespace {

bool has_constant_weights(Value value) {
  if (value.as<op::BlockMatMul>()) {
    return std::ranges::all_of(std::span(value.node->operands).subspan(1), &Value::constant);
  }
  if (!value.as<op::Conv>() && !value.as<op::MatMul>()) return false;
  const Value weights = value.node->operands[1];
  return is_float(value.dtype()) && weights.constant() &&
         (value.as<op::Conv>() || weights.rank() == 2);
}

}  // namespace

Dim depth_of(const Node& node) {
  const Shape& weights = node.operands[1].shape();
  if (node.as<op::MatMul>()) return weights.end()[-2];
  return product(std::span(weights).first(weights.size() - 1));
}

Value as_channel_vector(Value value, Dim length) {
  if (!value.constant() || (value.rank() > 0 && value.size() != value.dim(-1))) return {};
  return broadcast(reshape(value, {value.size()}), {length});
}

Projection match_projection(Value value, const Uses& uses) {
  if (has_constant_weights(value)) return {value.node};
  const std::vector<Value> terms = match(value, Opcode::Add);
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!has_constant_weights(terms[i]) || uses.of(terms[i]) > 1) continue;
    if (terms[i].shape() != value.shape()) continue;
    if (const Value bias = as_channel_vector(terms[1 - i], value.dim(-1))) {
      return {terms[i].node, bias};
    }
  }
  return {};
}

}  // namespace sanderling
