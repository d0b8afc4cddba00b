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

// x [batch, heads, s, m] times shared [batch, kv_heads, m, n]. The heads that share a matrix make
// one taller product.
Value grouped_matmul(Value x, Value shared) {
  const Dim groups = shared.dim(1);
  require(decide_less(0, groups) && decide_multiple(x.dim(1), groups),
          "{} query heads cannot share {} key heads", x.dim(1).value(), groups.value());
  const Dim rows = floor_div(x.dim(1), groups) * x.dim(2);
  const Value y = matmul(reshape(x, {x.dim(0), groups, rows, x.dim(3)}), shared);
  return reshape(y, {x.dim(0), x.dim(1), x.dim(2), y.dim(3)});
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
  Graph& graph = attention.q.graph();
  const Value keys = permute(widen(attention.k), {0, 2, 3, 1});
  const Value product = grouped_matmul(swap_heads(widen(attention.q)), keys) * scale_of(attention);
  const float cap = attention.softcap;
  const Value capped = cap > 0 ? apply(Opcode::Tanh, product / cap) * cap : product;
  Value biased = attention.bias ? capped + widen(attention.bias) : capped;
  const Dim length = product.dim(3);
  if (attention.causal_offset) {
    const Value last = positions(graph, product.dim(2), 0, 2) + *attention.causal_offset;
    biased = select(less_equal(iota(graph, DType::I32, length), last), biased, -kInfinity);
  }

  if (attention.sinks) {
    const Value sinks = broadcast(along(cast(attention.sinks, product.dtype()), 1, 4),
                                  join({lengths_of(product, 0, 3), {1}}));
    return {product, capped, biased, slice(softmax(concat({biased, sinks}, 3), 3), 3, 0, length)};
  }
  const Value sees_nothing = equal(reduce(op::Reduce::Max, biased, {3}), -kInfinity);
  return {product, capped, biased, select(sees_nothing, 0, softmax(biased, 3))};
}

Value weigh(Value weights, Value v) {
  const Value sums = grouped_matmul(weights, swap_heads(cast(v, weights.dtype())));
  return swap_heads(cast(sums, v.dtype()));
}

Value attend(const Attention& attention) {
  if (attention.softcap > 0 || attention.sinks || attention.v.dtype() != attention.q.dtype()) {
    return cast(weigh(scores_of(attention).weights, attention.v), attention.q.dtype());
  }
  std::vector<Value> operands = {attention.q, attention.k, attention.v};
  if (attention.bias) operands.push_back(attention.bias);
  const op::Attention whole{scale_of(attention), attention.causal_offset.has_value(),
                            attention.causal_offset.value_or(0)};
  return attention.q.graph().add(whole, std::move(operands));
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
