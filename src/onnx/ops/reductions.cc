#include <algorithm>

#include "onnx/ops/activations.h"
#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/log_softmax.h"

namespace sanderling::onnx {
namespace {

using Axes = std::vector<int64_t>;
using Reduce = op::Reduce;

template <Reduce::Kind kind>
Value plain(Value x, const Axes& axes) {
  return reduce(kind, x, axes);
}

Value l1(Value x, const Axes& axes) { return reduce(Reduce::Sum, apply(Opcode::Abs, x), axes); }

Value sum_square(Value x, const Axes& axes) {
  return reduce(Reduce::Sum, widen(x) * widen(x), axes);
}

Value l2(Value x, const Axes& axes) { return apply(Opcode::Sqrt, sum_square(to_float(x), axes)); }

Value log_sum(Value x, const Axes& axes) {
  return apply(Opcode::Log, reduce(Reduce::Sum, to_float(x), axes));
}

Value log_sum_exp(Value x, const Axes& axes) {
  x = to_float(x);
  const Value largest = reduce(Reduce::Max, x, axes);
  const Value shift = select(apply(Opcode::IsInf, largest), 0, largest);
  return log_sum(apply(Opcode::Exp, x - shift), axes) + shift;
}

Value reduce_with(Context& node, Value (*function)(Value, const Axes&)) {
  const Value x = node[0];
  Axes axes = pin_all(node.dims(1, "axes"));
  if (axes.empty() && !node.flag("noop_with_empty_axes")) axes = axis_range(0, x.rank());
  const Value result = cast(function(x, axes), x.dtype());
  if (node.flag("keepdims", true)) return result;
  Shape kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) + std::ranges::count(axes, axis - x.rank()) == 0) {
      kept.push_back(x.dim(axis));
    }
  }
  return reshape(result, kept);
}

template <Value (*function)(Value, const Axes&)>
Value reduction(Context& node) {
  return reduce_with(node, function);
}

Value arg_reduce(Context& node, bool largest) {
  const int axis = normalize_axis(node.integer("axis", 0), node[0].rank());
  const Value result =
      node.graph().add(op::ArgReduce{axis, largest, node.flag("select_last_index")}, {node[0]});
  return node.flag("keepdims", true) ? result : squeeze(result, axis);
}

Value cumulative(Context& node, op::Combine combine) {
  const int axis = normalize_axis(pin(node.dim(1)), node[0].rank());
  const bool reverse = node.flag("reverse");
  Value x = reverse ? flip(node[0], axis) : node[0];
  if (node.flag("exclusive")) {
    Shape before(x.rank());
    before[axis] = 1;
    const Value neutral = real(node.graph(), x.dtype(), combine == op::Combine::Product);
    x = slice(pad(x, op::Pad::Fill, before, Shape(x.rank()), neutral), axis, 0, x.dim(axis));
  }
  x = node.graph().add(op::Cumulative{axis, combine}, {x});
  return reverse ? flip(x, axis) : x;
}

// No one shift suits every prefix, so sums of twice the reach are joined in each round.
Value log_cumulative_sum_exp(Context& node) {
  Value x = widen(node[0]);
  const int axis = normalize_axis(node.integer("axis", 0), x.rank());
  require_countable(x.dim(axis));
  const Value places = iota(node.graph(), DType::I32, x.dim(axis));
  for (int i = 0, rounds = std::min(halvings_of(x.dim(axis)), 31); i < rounds; ++i) {
    const Value earlier = gather(x, maximum(places - (1 << i), 0), axis);
    const Value larger = maximum(x, earlier);
    const Value sum = larger + log_one_plus(apply(Opcode::Exp, minimum(x, earlier) - larger));
    x = select(along(less(places, 1 << i), axis, x.rank()), x,
               select(apply(Opcode::IsInf, larger), larger, sum));
  }
  return cast(x, node[0].dtype());
}

void top_k(Context& node) {
  const int axis = normalize_axis(node.integer("axis", -1), node[0].rank());
  const Dim k = node.has("k") ? node.integer("k") : node.dim(1);
  node.give_all(node.graph().add_all(op::TopK{axis, k, node.flag("largest", true)}, {node[0]}));
}

// Before opset 13, these worked on all the axes from `axis` on, as one.
Value along_axis(Context& node, Value (*function)(Value x, int axis)) {
  const Value x = node[0];
  const bool merges = node.opset() < 13;
  const int axis = normalize_axis(node.integer("axis", merges && x.rank() > 1 ? 1 : -1), x.rank());
  return reshape(function(merges ? merge_axes(x, axis) : x, axis), x.shape());
}

template <bool log>
Value soft_maximum(Context& node) {
  return along_axis(
      node, [](Value x, int axis) { return log ? log_softmax(x, axis) : softmax(x, axis); });
}

Value hard_maximum(Context& node) {
  return along_axis(node, [](Value x, int axis) {
    if (decide_equal(x.dim(axis), 0)) return x;
    const Value first = cast(x.graph().add(op::ArgReduce{axis, true, false}, {x}), DType::I32);
    return cast(equal(first, positions(x.graph(), x.dim(axis), axis, x.rank())), x.dtype());
  });
}

constexpr Operator kRows[] = {
    {"ArgMax", 1, [](Context& node) { return arg_reduce(node, true); }},
    {"ArgMin", 1, [](Context& node) { return arg_reduce(node, false); }},
    {"CumProd", 2, [](Context& node) { return cumulative(node, op::Combine::Product); }},
    {"CumSum", 2, [](Context& node) { return cumulative(node, op::Combine::Sum); }},
    {"Hardmax", 1, hard_maximum},
    {"LogCumSumExp", 1, log_cumulative_sum_exp},
    {"LogSoftmax", 1, soft_maximum<true>},
    {"ReduceL1", {1, 2}, reduction<l1>},
    {"ReduceL2", {1, 2}, reduction<l2>},
    {"ReduceLogSum", {1, 2}, reduction<log_sum>},
    {"ReduceLogSumExp", {1, 2}, reduction<log_sum_exp>},
    {"ReduceMax", {1, 2}, reduction<plain<Reduce::Max>>},
    {"ReduceMean", {1, 2}, reduction<plain<Reduce::Mean>>},
    {"ReduceMin", {1, 2}, reduction<plain<Reduce::Min>>},
    {"ReduceProd", {1, 2}, reduction<plain<Reduce::Product>>},
    {"ReduceSum", {1, 2}, reduction<plain<Reduce::Sum>>},
    {"ReduceSumSquare", {1, 2}, reduction<sum_square>},
    {"Softmax", 1, soft_maximum<false>},
    {"TopK", {1, 2}, top_k, 2},
};

}  // namespace

extern const Family kReductions{"Reductions", "", kRows};

}  // namespace sanderling::onnx
