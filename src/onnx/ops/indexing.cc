// Gathers and scatters. Each becomes one on rows of a flattened tensor.
#include "onnx/ops/indexing.h"

#include <algorithm>

#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

// The place in x, flattened, of each element that `indices` picks along `axis`.
Value element_offsets(Value x, Value indices, int axis) {
  require(indices.rank() == x.rank(), "the indices and the data differ in rank");
  require_countable(x.size());
  const auto stride = [&](int i) { return product(lengths_of(x, i + 1)); };
  Value offsets = checked_indices(indices, x.dim(axis)) * stride(axis);
  for (int i = 0; i < x.rank(); ++i) {
    if (i == axis) continue;
    require(decide_less_equal(indices.dim(i), x.dim(i)),
            "the indices are longer than the data along axis {}", i);
    if (indices.dim(i) == 1) continue;
    offsets = offsets + positions(x.graph(), indices.dim(i), i, x.rank()) * stride(i);
  }
  return offsets;
}

struct Rows {
  Value data, indices;
};

// x with the axes that tuples of indices span as one, and the row that each tuple names.
Rows tuple_rows(Value x, Value tuples, int64_t batch_axes) {
  const int64_t width = pin(tuples.dim(-1));
  require(batch_axes >= 0 && batch_axes < tuples.rank() && batch_axes + width <= x.rank(),
          "{} batch axes and tuples of {} indices do not fit data of rank {}", batch_axes, width,
          x.rank());
  const int spanned = static_cast<int>(batch_axes + width);
  const Value data = merge_axes(x, 0, spanned);
  if (batch_axes == 0 && width == 1) return {data, squeeze(tuples, -1)};
  require_countable(data.dim(0));
  Value rows = filled(x.graph(), DType::I32, lengths_of(tuples, 0, tuples.rank() - 1), 0);
  for (int axis = 0; axis < spanned; ++axis) {
    Value index;
    if (axis < batch_axes) {
      require(decide_equal(tuples.dim(axis), x.dim(axis)), "batch axis {} differs in length", axis);
      index = positions(x.graph(), x.dim(axis), axis, rows.rank());
    } else {
      index = checked_indices(pick(tuples, -1, axis - batch_axes), x.dim(axis));
    }
    rows = rows * x.dim(axis) + index;
  }
  return {data, rows};
}

Value scatter_rows(const Rows& rows, Value updates, op::Combine combine) {
  const Shape row = lengths_of(rows.data, 1);
  const Shape expected = join({rows.indices.shape(), row});
  require(std::ranges::equal(updates.shape(), expected, decide_equal),
          "the updates should have the shape {}", describe(to_shape(values_of(expected))));
  const Value indices = merge_axes(rows.indices, 0);
  return updates.graph().add(op::Scatter{combine},
                             {rows.data, indices, reshape(updates, join({indices.shape(), row}))});
}

Value gather_nd(Context& node) {
  const Rows rows = tuple_rows(node[0], node[1], node.integer("batch_dims", 0));
  return gather(rows.data, rows.indices, 0);
}

// The mean of each row and its updates. Each term is divided first, so that no sum overflows.
Value scatter_mean(const Rows& rows, Value updates) {
  const DType type = rows.data.dtype();
  require(is_float(type) || is_integer(type), "only numbers have a mean");
  Graph& graph = updates.graph();
  const DType exact = type == DType::U64 ? type : DType::I64;
  const DType wide = is_float(type) ? widen(updates).dtype() : exact;
  const auto sum = [&](Value first, Value more) {
    return scatter_rows({first, rows.indices}, more, op::Combine::Sum);
  };
  const Value ones = filled(graph, DType::I32, {rows.data.dim(0)}, 1);
  const Value counted = sum(ones, filled(graph, DType::I32, rows.indices.shape(), 1));
  const Value counts = along(cast(counted, wide), 0, rows.data.rank());
  const auto sum_of = [&](Opcode part) {
    return sum(apply(part, cast(rows.data, wide), counts),
               apply(part, cast(updates, wide), gather(counts, rows.indices, 0)));
  };
  if (is_float(type)) return cast(sum_of(Opcode::Div), type);
  const Value rest = sum_of(Opcode::Rem);
  const Value borrow = cast(less(apply(Opcode::Rem, rest, counts), 0), wide);
  return cast(sum_of(Opcode::Div) + rest / counts - borrow, type);
}

Value scatter_as_asked(Context& node, const Rows& rows) {
  constexpr int kMean = 5;  // The others are in the order of op::Combine.
  const int how = node.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  return reshape(how == kMean ? scatter_mean(rows, node[2])
                              : scatter_rows(rows, node[2], static_cast<op::Combine>(how)),
                 node[0].shape());
}

Value scatter_nd(Context& node) { return scatter_as_asked(node, tuple_rows(node[0], node[1], 0)); }

Value scatter_along(Context& node) {
  const int axis = normalize_axis(node.integer("axis", 0), node[0].rank());
  return scatter_as_asked(node, {merge_axes(node[0], 0), element_offsets(node[0], node[1], axis)});
}

Value one_hot(Context& node) {
  Graph& graph = node.graph();
  const DType depth_type = node.scalar(1).dtype();
  Dim depth = node.elements(1)[0];
  if (is_float(depth_type)) depth = cast_scalar(pin(depth), depth_type, DType::I64);
  const int rank = node[0].rank() + 1;
  const int axis = normalize_axis(node.integer("axis", -1), rank);
  // Clamped first, so that an index far out of range does not wrap into it.
  const Value given = clamp(cast(unsqueeze(node[0], axis), DType::I64), -depth - 1, depth);
  const Value index = cast(given, DType::I32);
  const Value hot = select(less(index, 0), index + depth, index);
  const Value values = reshape(node[2], {2});
  return select(equal(hot, positions(graph, depth, axis, rank)), pick(values, 0, 1),
                pick(values, 0, 0));
}

Value reverse_sequence(Context& node) {
  const Value x = node[0];
  const std::vector<int> axes =
      distinct_axes(std::array{node.integer("time_axis", 0), node.integer("batch_axis", 1)}, 2);
  const Dim steps = x.dim(axes[0]);
  const Value lengths = along(checked_indices(node.input(1, 1), steps + 1), axes[1], 2);
  const Value time = positions(node.graph(), steps, axes[0], 2);
  const Value source = select(less(time, lengths), lengths - 1 - time, time);
  const Value batch = positions(node.graph(), x.dim(axes[1]), axes[1], 2);
  require_countable(x.dim(0) * x.dim(1));
  const Value rows = axes[0] == 0 ? source * x.dim(1) + batch : batch * x.dim(1) + source;
  return gather(merge_axes(x, 0, 2), broadcast(rows, lengths_of(x, 0, 2)), 0);
}

constexpr Operator kRows[] = {
    {"Gather", 2, [](Context& node) { return gather(node[0], node[1], node.integer("axis", 0)); }},
    {"GatherElements", 2,
     [](Context& node) { return gather_elements(node[0], node[1], node.integer("axis", 0)); }},
    {"GatherND", 2, gather_nd},
    {"OneHot", 3, one_hot},
    {"ReverseSequence", 2, reverse_sequence},
    {"Scatter", 3, scatter_along},
    {"ScatterElements", 3, scatter_along},
    {"ScatterND", 3, scatter_nd},
};

}  // namespace

Value checked_indices(Value indices, Dim length) {
  return gather(iota(indices.graph(), DType::I32, length), indices, 0);
}

void require_countable(Dim count) {
  if (decide_less(INT32_MAX, count)) {
    fail(ErrorCode::Unsupported, "it indexes {} elements, and the limit is 2^31", count.value());
  }
}

int halvings_of(Dim count) {
  const int together = count.is_constant() ? 1 : 6;
  int halvings = 0;
  while (decide_less(int64_t{1} << halvings, count)) halvings += together;
  return halvings;
}

Value gather_elements(Value x, Value indices, int64_t axis) {
  return gather(merge_axes(x, 0), element_offsets(x, indices, normalize_axis(axis, x.rank())), 0);
}

Value scatter_elements(Value x, Value indices, Value updates, int64_t axis, op::Combine combine) {
  const Rows rows{merge_axes(x, 0), element_offsets(x, indices, normalize_axis(axis, x.rank()))};
  return reshape(scatter_rows(rows, updates, combine), x.shape());
}

extern const Family kIndexing{"Indexing", "", kRows};

}  // namespace sanderling::onnx
