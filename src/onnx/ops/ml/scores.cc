#include "onnx/ops/ml/scores.h"

#include <numbers>

namespace sanderling::onnx::ml {
namespace {

/// By Winitzki's approximation of erf's inverse, which ONNX's reference uses too.
Value probit(Value probability) {
  constexpr double kShape = 0.147;
  const Value x = probability * 2 - 1;
  const Value log = apply(Opcode::Log, (1 - x) * (1 + x));
  const Value middle = log * 0.5 + 2 / (std::numbers::pi * kShape);
  const Value square = apply(Opcode::Sqrt, middle * middle - log / kShape) - middle;
  return apply(Opcode::Sign, x) * apply(Opcode::Sqrt, maximum(square, 0)) * std::numbers::sqrt2;
}

/// A softmax that leaves zeros as they are.
Value softmax_zero(Value scores) {
  constexpr double kLargestZero = 1e-7;
  const Value powers = apply(Opcode::Exp, scores - reduce(op::Reduce::Max, scores, {1}));
  const Value kept = select(less_equal(apply(Opcode::Abs, scores), kLargestZero), 0, powers);
  return kept / reduce(op::Reduce::Sum, kept, {1});
}

}  // namespace

Transform transform_of(const Attributes& node) {
  return static_cast<Transform>(
      node.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Value transformed(Value scores, Transform transform) {
  if (transform == Transform::Probit) return probit(scores);
  if (transform == Transform::None || decide_equal(scores.dim(1), 1)) return scores;
  if (transform == Transform::Logistic) return apply(Opcode::Sigmoid, scores);
  return transform == Transform::Softmax ? softmax(scores, 1) : softmax_zero(scores);
}

Value both_classes(Value score, Transform transform, bool is_probability) {
  const bool is_logistic = transform == Transform::Logistic;
  const Value both = concat({is_probability && !is_logistic ? 1 - score : -score, score}, 1);
  return is_logistic || transform == Transform::Probit ? transformed(both, transform) : both;
}

Value best_of(Value scores) { return scores.graph().add(op::ArgReduce{1, true, false}, {scores}); }

Value labels_at(Value classes, const Tensor& labels) {
  if (classes.dtype() == DType::Bool) classes = cast(classes, DType::I32);
  return gather(constant(classes.graph(), labels), squeeze(classes, 1), 0);
}

}  // namespace sanderling::onnx::ml
