// The squares in a norm pass 65504 as soon as an element passes 256, and so may a residual sum,
// though the norm's result is small. So in 16-bit floats these are never rounded to their type.
#include <algorithm>
#include <set>

#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/widen.h"

namespace sanderling {
namespace {

bool is_half(Value x) { return x.dtype() == DType::F16 || x.dtype() == DType::BF16; }

/// Follows each sum of squares through the arithmetic on it, until that meets the elements again.
class Moments {
 public:
  Value widen(const Node& node) {
    const auto* reduce = node.as<op::Reduce>();
    const std::vector<Value> factors = match(reduce ? node.operands[0] : Value(), Opcode::Mul);
    if (!factors.empty() && factors[0] == factors[1] && is_half(factors[0])) {
      const Value x = broadcast(cast(factors[0], DType::F32), node.operands[0].shape());
      return remembered(node.graph->add(node.op, {x * x}), node);
    }
    const bool passes_on = node.as<op::Map>() || node.as<op::Reshape>();
    if (!passes_on ||
        std::ranges::none_of(node.operands, [&](Value x) { return !!unrounded(x); })) {
      return {};
    }
    const std::vector<Value> wide = widened(node, [&](Value x) {
      const Value statistic = unrounded(x);
      return statistic ? broadcast(statistic, x.shape()) : cast_under_broadcast(x);
    });
    if (wide.empty()) return {};
    const bool is_statistic = std::ranges::any_of(
        node.operands, [&](Value x) { return !x.as<op::Broadcast>() && unrounded(x); });
    return is_statistic ? remembered(wide[0], node) : cast(wide[0], node.results[0].dtype);
  }

 private:
  static Value cast_under_broadcast(Value x) {
    return broadcast(cast(without_broadcast(x), DType::F32), x.shape());
  }

  Value unrounded(Value x) const {
    const Node* rounding = without_broadcast(x).node;
    return roundings_.contains(rounding) ? rounding->operands[0] : Value();
  }

  /// `wide` in the type of the node that it stands for.
  Value remembered(Value wide, const Node& node) {
    const Value rounded = cast(wide, node.results[0].dtype);
    if (is_half(rounded) && rounded.as<op::Map>() && rounded.node->operands == std::vector{wide}) {
      roundings_.insert(rounded.node);
    }
    return rounded;
  }

  std::set<const Node*> roundings_;
};

/// A sum that other nodes read too is a tensor of the model's own, with the type that it gave it.
Value with_residual(const Node& node, const Uses& uses) {
  if (!node.as<op::Norm>()) return {};
  const Value sum = node.operands[0];
  const std::vector<Value> terms = match(sum, Opcode::Add);
  if (terms.empty() || !is_half(sum) || uses.of(sum) > 1) return {};
  absorb_origins(*sum.node);
  return node.graph->add(node.op,
                         {broadcast(terms[0], sum.shape()), broadcast(terms[1], sum.shape())});
}

}  // namespace

void widen_norms(Graph& graph) {
  Moments moments;
  rewrite(graph, [&](const Node& node, const Uses& uses) {
    const Value norm = with_residual(node, uses);
    return one_or_none(norm ? norm : moments.widen(node));
  });
}

}  // namespace sanderling
