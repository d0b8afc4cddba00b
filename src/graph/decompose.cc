#include "graph/decompose.h"

#include <limits>

#include "base/fail.h"
#include "graph/quantized.h"

namespace sanderling {
namespace {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

Value widened(Value x) { return bits_of(x.dtype()) < 32 ? cast(x, DType::F32) : x; }

Value decompose(const op::Softmax& softmax, Value x) {
  const Value shifted = x - reduce(op::Reduce::Max, x, {softmax.axis});
  const Value weights = apply(Opcode::Exp, shifted);
  const Value total = reduce(op::Reduce::Sum, weights, {softmax.axis});
  return softmax.log ? shifted - apply(Opcode::Log, total) : weights / total;
}

Value decompose(const op::Norm& norm, std::span<const Value> operands) {
  Value x = widened(operands[0]);
  if (operands.size() == 2) return x.graph().add(norm, {x + widened(operands[1])});
  const std::vector<int64_t> axes(norm.axes.begin(), norm.axes.end());
  if (norm.center) x = x - reduce(op::Reduce::Mean, x, axes);
  return x / apply(Opcode::Sqrt, reduce(op::Reduce::Mean, x * x, axes) + norm.epsilon);
}

/// x [batch, heads, s, m] times shared [batch, kv_heads, m, n]. The heads that share a matrix make
/// one taller product.
Value grouped_matmul(Value x, Value shared) {
  const Dim groups = shared.dim(1);
  if (!decide_less(0, groups) || !decide_multiple(x.dim(1), groups)) {
    fail(ErrorCode::InvalidArgument, "{} query heads cannot share {} key heads", x.dim(1).value(),
         groups.value());
  }
  const Dim rows = floor_div(x.dim(1), groups) * x.dim(2);
  const Value y = matmul(reshape(x, {x.dim(0), groups, rows, x.dim(3)}), shared);
  return reshape(y, {x.dim(0), x.dim(1), x.dim(2), y.dim(3)});
}

Value decompose(const op::BlockMatMul& product, std::span<const Value> operands) {
  if (product.norm || !product.prologue.empty()) return {};
  const Value a = operands[0];
  const Dim columns = operands[2].dim(0);
  const Dim blocks = operands[2].dim(1);
  const Value codes =
      reshape(fields_of(operands[1], product.bits), {columns, blocks, product.block});
  const Value zero = product.zero_points ? unsqueeze(operands[3], 2)
                                         : real(a.graph(), DType::U8, 1 << (product.bits - 1));
  const Value scale = unsqueeze(cast(operands[2], DType::F32), 2);
  const Value weights = cast(dequantize_in_pieces({codes, scale, zero}), a.dtype());
  const Value rows = slice(reshape(weights, {columns, blocks * product.block}), 1, 0, a.dim(-1));
  return matmul(a, swap_axes(rows, 0, 1));
}

/// Multiplies each row by every expert, and picks.
Value decompose(const op::ExpertMatMul& experts, std::span<const Value> operands) {
  if (experts.product.norm || !experts.product.prologue.empty()) return {};
  Graph& graph = operands[0].graph();
  const Value choices = operands[experts.choices_operand()];
  const Dim count = operands[1].dim(0);
  const Dim columns = operands[1].dim(1);
  std::vector<Value> factors = {operands[0]};
  for (const Value weights : operands.subspan(1, experts.choices_operand() - 1)) {
    Shape shape(weights.shape().begin() + 1, weights.shape().end());
    shape[0] = count * columns;
    factors.push_back(reshape(weights, shape));
  }
  const Value all = experts.is_quantized() ? graph.add(experts.product, factors)
                                           : matmul(factors[0], swap_axes(factors[1], 0, 1));
  const Value rows = reshape(iota(graph, DType::I64, choices.size()), choices.shape());
  const Value y =
      gather(reshape(all, {choices.size() * count, columns}), rows * count + choices, 0);
  return experts.biased ? y + gather(operands.back(), choices, 0) : y;
}

/// A few ops for each token, so only for a short length, which it pins.
std::vector<Value> decompose(const op::LinearAttention& layer, std::span<const Value> operands) {
  constexpr int64_t kMostTokens = 256;
  const Value v = operands[2];
  if (decide_less(kMostTokens, v.dim(1))) return {};
  // One token's [batch, heads, 1, n].
  const auto row = [&](Value x, int64_t token) {
    const Value given = swap_axes(widened(slice(x, 1, token, 1)), 1, 2);
    const Shape shared = {v.dim(0), x.dim(2), floor_div(v.dim(2), x.dim(2)), x.dim(3)};
    return reshape(broadcast(given, shared), {v.dim(0), v.dim(2), 1, x.dim(3)});
  };
  Value state = widened(operands[3]);
  std::vector<Value> outputs = {widened(slice(v, 1, 0, 0))};
  for (int64_t token = 0; token < pin(v.dim(1)); ++token) {
    const Value key = row(operands[1], token);
    Value written = row(v, token);
    if (layer.decays) state = state * swap_axes(apply(Opcode::Exp, row(operands[4], token)), 2, 3);
    if (layer.corrects) {
      written = row(unsqueeze(operands.back(), 3), token) * (written - matmul(key, state));
    }
    state = state + swap_axes(key, 2, 3) * written;
    outputs.push_back(swap_axes(matmul(row(operands[0], token), state), 1, 2));
  }
  return {concat(std::move(outputs), 1) * layer.scale, state};
}

Value decompose(const op::Resize& resize, std::span<const Value> operands) {
  const Value taps = widened(gather(operands[0], operands[1], resize.axis));
  Shape shape = operands[2].shape();
  shape.resize(taps.rank() - resize.axis, 1);
  const Value weights = cast(reshape(operands[2], shape), taps.dtype());
  return squeeze(reduce(op::Reduce::Sum, taps * weights, {resize.axis + 1}), resize.axis + 1);
}

std::vector<Value> decompose_wide(const Node& node) {
  const std::vector<Value>& in = node.operands;
  if (const auto* softmax = node.as<op::Softmax>()) return {decompose(*softmax, widened(in[0]))};
  if (const auto* norm = node.as<op::Norm>()) return {decompose(*norm, in)};
  if (node.as<op::Quantize>()) {
    const auto [values, scale, zero] = quantize_in_pieces(in[0]);
    return {values, scale, zero};
  }
  if (const auto* attention = node.as<op::Attention>()) {
    return {weigh(scores_of(*attention, in).weights, filled_part(*attention, in, 2))};
  }
  if (const auto* layer = node.as<op::LinearAttention>()) return decompose(*layer, in);
  if (const auto* product = node.as<op::BlockMatMul>()) return {decompose(*product, in)};
  if (const auto* experts = node.as<op::ExpertMatMul>()) return {decompose(*experts, in)};
  if (const auto* resize = node.as<op::Resize>()) return {decompose(*resize, in)};
  return {};
}

/// [batch, 1, 1, 1]
Value ends_of(const op::Attention& attention, std::span<const Value> operands) {
  const Value ends = operands[attention.ends_operand(static_cast<int>(operands.size()))];
  return reshape(ends, {ends.dim(0), 1, 1, 1});
}

}  // namespace

Value filled_part(const op::Attention& attention, std::span<const Value> operands, int operand) {
  const Value x = operands[operand];
  if (!attention.ragged) return x;
  const Value places = reshape(iota(x.graph(), DType::I32, x.dim(1)), {x.dim(1), 1, 1});
  return select(less(places, ends_of(attention, operands)), x, 0);
}

Scores scores_of(const op::Attention& attention, std::span<const Value> operands) {
  Graph& graph = operands[0].graph();
  const Value q = swap_axes(widened(operands[0]), 1, 2);
  const Value keys = permute(widened(filled_part(attention, operands, 1)), {0, 2, 3, 1});
  const Value product = grouped_matmul(q, keys) * attention.scale;
  const double cap = attention.softcap;
  const Value capped = cap > 0 ? apply(Opcode::Tanh, product / cap) * cap : product;
  const bool has_bias = attention.is_biased(static_cast<int>(operands.size()));
  Value biased = attention.masked ? select(operands[4], capped, 0) : capped;
  if (has_bias) biased = biased + widened(operands[3]);
  const Dim length = product.dim(3);
  const Value places = iota(graph, DType::I32, length);
  const Value ends = attention.ragged ? ends_of(attention, operands) : Value();
  if (ends) biased = select(less(places, ends), biased, kMinusInfinity);
  if (attention.causal) {
    const Value last = unsqueeze(iota(graph, DType::I32, q.dim(2)), 1) + attention.causal_offset;
    const Value age = (ends ? last + (ends - length) : last) - places;
    const Value seen = less_equal(0, age);
    biased = select(attention.most_keys ? seen & less(age, *attention.most_keys) : seen, biased,
                    kMinusInfinity);
  }

  if (attention.sinks) {
    const Value sinks = broadcast(reshape(widened(operands.back()), {q.dim(1), 1, 1}),
                                  {q.dim(0), q.dim(1), q.dim(2), 1});
    return {product, capped, biased, slice(softmax(concat({biased, sinks}, 3), 3), 3, 0, length)};
  }
  const Value weights = softmax(biased, 3);
  if (attention.zeroed == op::Attention::None) return {product, capped, biased, weights};
  const Value zeroed = attention.zeroed == op::Attention::All
                           ? apply(Opcode::IsNan, weights)
                           : equal(reduce(op::Reduce::Max, biased, {3}), kMinusInfinity);
  return {product, capped, biased, select(zeroed, 0, weights)};
}

Value weigh(Value weights, Value v) {
  const Value sums = grouped_matmul(weights, swap_axes(cast(v, weights.dtype()), 1, 2));
  return swap_axes(cast(sums, v.dtype()), 1, 2);
}

std::vector<Value> decompose(const Node& node) {
  std::vector<Value> results = decompose_wide(node);
  if (results.empty() || !results[0]) return {};
  for (size_t i = 0; i < results.size(); ++i) results[i] = cast(results[i], node.results[i].dtype);
  return results;
}

}  // namespace sanderling
