#include <cmath>
#include <numbers>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

/// x, if `value` is 1 + erf(x / sqrt(2)).
Value under_erf(Value value) {
  const WithNumber shifted = match_number(value, Opcode::Add);
  const std::vector<Value> erf = match(shifted.value, Opcode::Erf);
  if (erf.empty() || shifted.number != 1) return {};
  // The file holds sqrt(2) only as well as its type can.
  const WithNumber scaled = match_number(erf[0], Opcode::Mul);
  const double tolerance = bits_of(value.dtype()) < 32 ? 1e-3 : 1e-7;
  return std::abs(scaled.number * std::numbers::sqrt2 - 1) < tolerance ? scaled.value : Value();
}

/// Exporters multiply x, 0.5 and 1 + erf(x / sqrt(2)) in any order.
Value recognise(Value value) {
  if (value.dtype() == DType::F64) return {};
  WithNumber halved = match_number(value, Opcode::Mul);
  std::vector<Value> factors = match(halved.value ? halved.value : value, Opcode::Mul);
  for (size_t i = 0; i < factors.size() && !halved.value; ++i) {
    const WithNumber inner = match_number(factors[i], Opcode::Mul);
    if (inner.number != 0.5) continue;
    halved = inner;
    factors[i] = inner.value;
  }
  for (size_t i = 0; i < factors.size() && halved.number == 0.5; ++i) {
    if (factors[i] == under_erf(factors[1 - i]) && factors[i].shape() == value.shape()) {
      return apply(Opcode::Gelu, factors[i]);
    }
  }
  return {};
}

}  // namespace

void recognise_gelu(Graph& graph) {
  rewrite(graph,
          [](const Node& node, const Uses&) { return one_or_none(recognise(node.result())); });
}

}  // namespace sanderling
