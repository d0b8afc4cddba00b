#include "onnx/ops/taps.h"

#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"

namespace sanderling::onnx {
namespace {

// [images * spatial... + 1, channels], of which the last row is zeros.
Value as_rows(Value x) {
  const Value rows = merge_axes(channels_last(x), 0, x.rank() - 1);
  require_countable(rows.dim(0) + 1);
  return concat({rows, filled(x.graph(), x.dtype(), {1, x.dim(1)}, 0)}, 0);
}

Value row_numbers(Value rows, Value index) {
  return select(less(index, 0), rows.dim(0) - 1, index);
}

}  // namespace

Value to_index(Value whole) { return cast(clamp(whole, -1e9, 1e9), DType::I32); }

Value nested_index(Value outer, Value inner, Dim length) {
  return select(less(minimum(outer, inner), 0), kOutside, outer * length + inner);
}

Value pixels_at(Value x, Value index) {
  const Value rows = as_rows(x);
  return gather(rows, row_numbers(rows, index), 0);
}

Value weighted_sum(Value x, const Taps& taps) {
  const Value rows = as_rows(x);
  const int samples = taps.index.rank() - 1;
  const Value weight = broadcast(cast(taps.weight, DType::F32), taps.index.shape());
  const Value sums =
      rows.graph().add(op::Resize{0}, {rows, merge_axes(row_numbers(rows, taps.index), 0, samples),
                                       merge_axes(weight, 0, samples)});
  return split_axis(sums, 0, lengths_of(taps.index, 0, samples));
}

}  // namespace sanderling::onnx
