#include "training/operators.h"

#include "base/buffer.h"
#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"

namespace sanderling::training {
namespace {

using namespace onnx;
using enum Opcode;

/// As in PyTorch, a case with this label does not count.
constexpr int kIgnoredLabel = -100;

Value total(op::Reduce::Kind kind, Value x) {
  return reshape(reduce(kind, x, axis_range(0, x.rank())), {});
}

void require_shape(Value target, const Shape& shape) {
  require(std::ranges::equal(target.shape(), shape, decide_equal),
          "the target should have the shape {}", describe(values_of(shape)));
}

Value cross_entropy(Context& node) {
  const Value scores = cast(node[0], DType::F32);
  const int axis = class_axis_of(
      scores.rank(), node.has("axis") ? std::optional(node.integer("axis")) : std::nullopt);
  const Dim classes = scores.dim(axis);
  require_shape(node[1], join({lengths_of(scores, 0, axis), lengths_of(scores, axis + 1)}));
  const Value given = unsqueeze(node[1], axis);
  const Value counted = ~equal(given, kIgnoredLabel);
  // Other negative labels do not count from the end: they are out of range.
  const Value labels =
      checked_indices(select(counted, select(less(given, 0), given - classes, given), 0), classes);
  const Value is_right =
      counted & equal(labels, positions(node.graph(), classes, axis, scores.rank()));
  const Value cases = total(op::Reduce::Sum, cast(counted, DType::F32));
  return -total(op::Reduce::Sum, select(is_right, softmax(scores, axis, true), 0)) /
         maximum(cases, 1);
}

template <Value (*of_element)(Value y, Value target)>
Value mean_loss(Context& node) {
  require_shape(node[1], node[0].shape());
  return total(op::Reduce::Mean, of_element(cast(node[0], DType::F32), cast(node[1], DType::F32)));
}

Value squared_error(Value y, Value target) { return (y - target) * (y - target); }
Value absolute_error(Value y, Value target) { return apply(Abs, y - target); }

/// No exponent is positive. The halves give the right slope at zero, where that of Abs is zero.
Value binary_cross_entropy(Value y, Value target) {
  const Value size = apply(Abs, y);
  return (y + size) * 0.5 - y * target + apply(Log, 1 + apply(Exp, -size));
}

/// No gradient passes through integers.
Value without_gradient(Value x) { return bitcast(bitcast(x, DType::U32), DType::F32); }

void batch_norm(Context& node) {
  const Value x = cast(node[0], DType::F32);
  require(x.rank() >= 2, "it needs a batch axis and a channel axis");
  const auto by_channel = [&](int index) {
    return along(cast(reshape(node[index], {x.dim(1)}), DType::F32), 1, x.rank());
  };
  std::vector<int64_t> axes = axis_range(2, x.rank());
  axes.push_back(0);
  // The mean's gradient comes back through the shift, which spares a pass over x.
  const Value mean = reduce(op::Reduce::Mean, x, axes);
  const Value centered = x - without_gradient(mean);
  const Value variance = reduce(op::Reduce::Mean, centered * centered, axes);
  const Value scale = by_channel(1) / apply(Sqrt, variance + node.real("epsilon", 1e-5F));
  const Value shift = by_channel(2) - (mean - without_gradient(mean)) * scale;

  const float momentum = node.real("momentum", 0.9F);
  const auto running = [&](int index, Value now) {
    return reshape(by_channel(index) * momentum + now * (1 - momentum), node[index].shape());
  };
  node.give_all(
      {cast(centered * scale + shift, node[0].dtype()), running(3, mean), running(4, variance)});
}

Value mixed(Value bits) {
  bits = apply(Xor, bits, apply(ShiftRight, bits, 16)) * 0x85ebca6bU;
  bits = apply(Xor, bits, apply(ShiftRight, bits, 13)) * 0xc2b2ae35U;
  return apply(Xor, bits, apply(ShiftRight, bits, 16));
}

/// A hash of the step, the node and the position, so that every provider draws the same, and a
/// checkpoint can say where the stream stands.
Value uniform(Context& node, const Shape& shape) {
  constexpr uint32_t kGoldenRatio = 0x9e3779b9U;
  Graph& graph = node.graph();
  const Dim columns = shape.empty() ? 1 : shape.back();
  Shape by_row = shape;
  if (!shape.empty()) by_row.back() = 1;
  const Value key = mixed(mixed(node.scalar(3)) + node.integer("stream"));
  const Value rows = reshape(iota(graph, DType::U32, product(by_row)), by_row);
  const Value bits = mixed((rows * columns * kGoldenRatio + key) +
                           iota(graph, DType::U32, columns) * kGoldenRatio);
  return reshape(cast(bitcast(apply(ShiftRight, bits, 8), DType::I32), DType::F32) * 0x1p-24,
                 shape);
}

void dropout(Context& node) {
  const Value x = node[0];
  const Value ratio = node.has(1) ? cast(node.scalar(1), DType::F32)
                                  : real(node.graph(), DType::F32, node.real("ratio", 0.5F));
  if ((node.has(2) && !node.decide(2)) || uniform_value(ratio) == 0.0) {
    return node.give_all({x, filled(node.graph(), DType::Bool, x.shape(), 1)});
  }
  const Value kept = less_equal(ratio, uniform(node, x.shape()));
  node.give_all({select(kept, x * cast(1 / (1 - ratio), x.dtype()), 0), kept});
}

constexpr Operator kRows[] = {
    {"BatchNormalization", 5, batch_norm, 3},
    {"BinaryCrossEntropy", 2, mean_loss<binary_cross_entropy>},
    {"CrossEntropy", 2, cross_entropy},
    {"Dropout", 4, dropout, 2},
    {"MeanAbsoluteError", 2, mean_loss<absolute_error>},
    {"MeanSquaredError", 2, mean_loss<squared_error>},
};

}  // namespace

const Family kOperators{"Training", kDomain, kRows};

int class_axis_of(int rank, std::optional<int64_t> chosen) {
  return normalize_axis(chosen.value_or(rank >= 4 ? 1 : -1), rank);
}

}  // namespace sanderling::training
