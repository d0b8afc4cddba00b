#include "onnx/ops/attend.h"

#include <cmath>

#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"

namespace sanderling::onnx {
namespace {

double scale_of(const Attention& attention) {
  if (attention.scale != 0) return attention.scale;
  return 1 / std::sqrt(static_cast<double>(pin(attention.q.dim(3))));
}

Shape scores_shape(const Attention& attention) {
  return {attention.q.dim(0), attention.q.dim(2), attention.q.dim(1), attention.k.dim(1)};
}

op::Attention op_of(const Attention& attention) {
  return {.scale = scale_of(attention),
          .causal = attention.causal_offset.has_value(),
          .causal_offset = attention.causal_offset.value_or(0),
          .most_keys = attention.most_keys,
          .softcap = std::max(attention.softcap, 0.0F),
          .sinks = static_cast<bool>(attention.sinks),
          .ragged = static_cast<bool>(attention.ends)};
}

std::vector<Value> operands_of(const Attention& attention) {
  const auto& [q, k, v] = std::tie(attention.q, attention.k, attention.v);
  const bool keeps_type = v.dtype() == q.dtype() || bits_of(q.dtype()) == 64;
  const DType common = keeps_type ? q.dtype() : widen(v).dtype();
  const Value key = v.dtype() == q.dtype() ? k : cast(k, common);
  std::vector<Value> operands = {cast(q, common), key, cast(v, common)};
  if (attention.bias) operands.push_back(cast(attention.bias, common));
  if (attention.ends) operands.push_back(attention.ends);
  if (attention.sinks) operands.push_back(broadcast(cast(attention.sinks, common), {q.dim(2)}));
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

void Attention::limit(const Reach& reach, Dim first) {
  if (reach.after) {
    causal_offset = first + *reach.after;
    if (reach.before) most_keys = *reach.before + 1 + *reach.after;
  } else if (reach.before) {
    limit(reach, reshape(integer(q.graph(), DType::I32, first), {1, 1}));
  }
}

void Attention::limit(const Reach& reach, Value first) {
  const Value age = along(first, 0, 4) + positions(q.graph(), q.dim(1), 2, 4) -
                    iota(q.graph(), DType::I32, k.dim(1));
  if (reach.before) allow(less_equal(age, *reach.before));
  if (reach.after) allow(less_equal(-*reach.after, age));
}

void Attention::limit_at_ends(const Reach& reach) {
  if (ends && !reach.after) return limit(reach, unsqueeze(ends, 1) - q.dim(1));
  limit(reach, k.dim(1) - q.dim(1));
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

std::optional<int64_t> read_window(const Attributes& node, std::string_view name) {
  constexpr int64_t kEndless = 1 << 29;  // kernels add two of these to a place, in I32
  const int64_t size = node.integer(name, -1);
  return size >= 0 && size < kEndless ? std::optional(size) : std::nullopt;
}

void support_only(const Attributes& node, std::string_view name, int64_t value) {
  const int64_t given = node.integer(name, value);
  if (given != value) fail(ErrorCode::Unsupported, "{} = {} is not supported", name, given);
}

void support_without(Context& node, int index, std::string_view name) {
  if (node.has(index)) fail(ErrorCode::Unsupported, "the input {} is not supported", name);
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

Value write_at(Value cache, int axis, Value places, Value update) {
  Graph& graph = cache.graph();
  const Shape leading = lengths_of(cache, 0, axis);
  const Dim length = cache.dim(axis);
  const Dim count = product(leading) * length;
  require_countable(count);
  const Value lines = reshape(iota(graph, DType::I32, product(leading)), join({leading, {1}}));
  const Value fits = less_equal(0, places) & less(places, length);
  const Value rows = select(fits, lines * length + cast(places, DType::I32), count);
  const Value written = graph.add(
      op::Scatter{op::Combine::Replace},
      {merge_axes(cache, 0, axis + 1), merge_axes(rows, 0), merge_axes(update, 0, axis + 1)});
  return reshape(written, cache.shape());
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
