#include "onnx/ops/attend.h"

#include <cmath>

#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

float scale_of(const Attention& attention) {
  if (attention.scale != 0) return attention.scale;
  return 1 / std::sqrt(static_cast<float>(pin(attention.q.dim(3))));
}

Shape scores_shape(const Attention& attention) {
  return {attention.q.dim(0), attention.q.dim(2), attention.q.dim(1), attention.k.dim(1)};
}

op::Attention op_of(const Attention& attention) {
  return {
      scale_of(attention), attention.causal_offset.has_value(), attention.causal_offset.value_or(0),
      attention.most_keys, std::max(attention.softcap, 0.0F),   static_cast<bool>(attention.sinks)};
}

std::vector<Value> operands_of(const Attention& attention) {
  const auto& [q, k, v] = std::tie(attention.q, attention.k, attention.v);
  std::vector<Value> operands = {q, k, v};
  if (attention.bias) operands.push_back(attention.bias);
  if (attention.sinks) operands.push_back(broadcast(cast(attention.sinks, q.dtype()), {q.dim(2)}));
  if (v.dtype() == q.dtype()) return operands;
  const DType common = bits_of(q.dtype()) == 64 ? q.dtype() : widen(v).dtype();
  for (Value& operand : operands) operand = cast(operand, common);
  return operands;
}

}  // namespace

void Attention::add(Value term) {
  term = broadcast(cast(term, q.dtype()), scores_shape(*this));
  bias = bias ? bias + term : term;
}

void Attention::allow(Value visible) {
  add(select(visible, real(q.graph(), q.dtype(), 0), -kInfinity));
}

Scores scores_of(const Attention& attention) {
  return scores_of(op_of(attention), operands_of(attention));
}

Value attend(const Attention& attention) {
  const Value y = attention.q.graph().add(op_of(attention), operands_of(attention));
  return cast(y, attention.q.dtype());
}

int64_t read_heads(const Attributes& node, std::string_view name) {
  const int64_t heads = node.integer(name);
  require(heads > 0 && heads <= INT32_MAX, "{} should be positive, but is {}", name, heads);
  return heads;
}

Value split_heads(Value x, Dim heads) {
  require(x.rank() == 3, "expected [batch, sequence, hidden], but got {} axes", x.rank());
  require(decide_multiple(x.dim(2), heads), "a hidden size of {} does not make {} heads",
          x.dim(2).value(), heads.value());
  return split_axis(x, 2, {heads, floor_div(x.dim(2), heads)});
}

Cached extend(Value past, Dim length, Value x, bool fixed) {
  const Dim total = length + x.dim(-3);
  std::vector<Value> parts = {swap_heads(x)};
  if (past) parts.insert(parts.begin(), slice(past, -2, 0, length));
  if (past && fixed) {
    require(decide_less_equal(total, past.dim(-2)), "a cache of {} positions has no room for {}",
            past.dim(-2).value(), total.value());
    parts.push_back(slice(past, -2, total, past.dim(-2) - total));
  }
  const Value present = concat(std::move(parts), -2);
  return {present, swap_heads(slice(present, -2, 0, total))};
}

Value rotate(Value x, Value cos, Value sin, bool interleaved) {
  const Dim pairs = cos.dim(-1);
  require(decide_less_equal(2 * pairs, x.dim(3)), "{} angles are too many for a head of {}",
          pairs.value(), x.dim(3).value());
  // With an axis for the two of a pair, flipping it puts each beside its partner.
  const int within = interleaved ? 4 : 3;
  const Value paired =
      split_axis(slice(x, 3, 0, 2 * pairs), 3, interleaved ? Shape{pairs, 2} : Shape{2, pairs});
  const auto for_pairs = [&](Value table) {
    const Value each = broadcast(cast(table, x.dtype()), {x.dim(0), x.dim(1), pairs});
    return unsqueeze(unsqueeze(each, 2), within);
  };
  const Value sign = along(iota(x.graph(), x.dtype(), 2) * 2 - 1, within, 5);
  const Value turned = paired * for_pairs(cos) + flip(paired, within) * (for_pairs(sin) * sign);
  return concat({merge_axes(turned, 3), slice(x, 3, 2 * pairs, x.dim(3) - 2 * pairs)}, 3);
}

}  // namespace sanderling::onnx
