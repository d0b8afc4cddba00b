#include "graph/decompose.h"

#include <limits>

#include "graph/build.h"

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

Value decompose(const op::Norm& norm, Value x) {
  const std::vector<int64_t> axes(norm.axes.begin(), norm.axes.end());
  if (norm.center) x = x - reduce(op::Reduce::Mean, x, axes);
  return x / apply(Opcode::Sqrt, reduce(op::Reduce::Mean, x * x, axes) + norm.epsilon);
}

Value decompose(const op::Attention& attention, std::span<const Value> operands) {
  const Value q = swap_axes(widened(operands[0]), 1, 2);
  const auto for_each_head = [&](Value kv) {
    kv = swap_axes(widened(kv), 1, 2);
    const Dim group = floor_div(q.dim(1), kv.dim(1));
    const Value repeated =
        broadcast(unsqueeze(kv, 2), {kv.dim(0), kv.dim(1), group, kv.dim(2), kv.dim(3)});
    return reshape(repeated, {kv.dim(0), q.dim(1), kv.dim(2), kv.dim(3)});
  };
  Value scores = matmul(q, swap_axes(for_each_head(operands[1]), 2, 3)) * attention.scale;
  if (operands.size() > 3) scores = scores + widened(operands[3]);
  if (attention.causal) {
    const Value queries = unsqueeze(iota(q.graph(), DType::I32, scores.dim(2)), 1);
    const Value keys = iota(q.graph(), DType::I32, scores.dim(3));
    scores = select(less_equal(keys, queries + attention.causal_offset), scores, kMinusInfinity);
  }
  const Value sees_nothing = equal(reduce(op::Reduce::Max, scores, {3}), kMinusInfinity);
  const Value weights = select(sees_nothing, 0, softmax(scores, 3));
  return swap_axes(matmul(weights, for_each_head(operands[2])), 1, 2);
}

Value decompose(const op::Resize& resize, std::span<const Value> operands) {
  const Value taps = widened(gather(operands[0], operands[1], resize.axis));
  Shape shape = operands[2].shape();
  shape.resize(taps.rank() - resize.axis, 1);
  const Value weights = cast(reshape(operands[2], shape), taps.dtype());
  return squeeze(reduce(op::Reduce::Sum, taps * weights, {resize.axis + 1}), resize.axis + 1);
}

Value decompose_wide(const Node& node) {
  const std::vector<Value>& in = node.operands;
  if (const auto* softmax = node.as<op::Softmax>()) return decompose(*softmax, widened(in[0]));
  if (const auto* norm = node.as<op::Norm>()) return decompose(*norm, widened(in[0]));
  if (const auto* attention = node.as<op::Attention>()) return decompose(*attention, in);
  if (const auto* resize = node.as<op::Resize>()) return decompose(*resize, in);
  return {};
}

}  // namespace

Value decompose(const Node& node) {
  const Value wide = decompose_wide(node);
  return wide ? cast(wide, node.results[0].dtype) : wide;
}

}  // namespace sanderling
