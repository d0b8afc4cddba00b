#include <algorithm>
#include <numeric>

#include "support/reference_ops.h"

namespace sanderling::test::reference {
namespace {

/// Gives each element of `y` the value that `element` has for its position.
void fill(Array& y, const std::function<Scalar(const Index&)>& element) {
  for_each_index(y.shape, [&](const Index& at) { y[at] = element(at); });
}

int64_t from_either_end(int64_t index, int64_t length) {
  return index < 0 ? index + length : index;
}

/// Brings a position that is outside [0, length) one step nearer.
int64_t step_inwards(op::Pad::Mode mode, int64_t position, int64_t length) {
  if (mode == op::Pad::Wrap) return position < 0 ? position + length : position - length;
  if (mode == op::Pad::Edge || length == 1) return position < 0 ? 0 : length - 1;
  return position < 0 ? -position : 2 * (length - 1) - position;
}

}  // namespace

void compute(const op::Literal& op, const Arrays&, Arrays& out) {
  out[0].elements = values_of(op.elements);
}

void compute(const op::Iota&, const Arrays&, Arrays& out) {
  std::iota(out[0].elements.begin(), out[0].elements.end(), 0);
}

void compute(const op::Reshape&, const Arrays& in, Arrays& out) {
  out[0].elements = in[0].elements;
}

void compute(const op::Permute& op, const Arrays& in, Arrays& out) {
  fill(out[0], [&](const Index& at) {
    Index from(at.size());
    for (size_t axis = 0; axis < at.size(); ++axis) from[op.order[axis]] = at[axis];
    return in[0][from];
  });
}

void compute(const op::Slice& op, const Arrays& in, Arrays& out) {
  fill(out[0], [&](const Index& at) {
    return in[0][with(at, op.axis, op.start.value() + at[op.axis] * op.step)];
  });
}

void compute(const op::Broadcast&, const Arrays& in, Arrays& out) {
  fill(out[0], [&](Index at) {
    for (size_t axis = 0; axis < at.size(); ++axis) {
      if (in[0].shape[axis] == 1) at[axis] = 0;
    }
    return in[0][at];
  });
}

void compute(const op::Concat& op, const Arrays& in, Arrays& out) {
  int64_t start = 0;
  for (const Array& x : in) {
    for_each_index(
        x.shape, [&](const Index& at) { out[0][with(at, op.axis, start + at[op.axis])] = x[at]; });
    start += x.shape[op.axis];
  }
}

void compute(const op::Pad& op, const Arrays& in, Arrays& out) {
  fill(out[0], [&](Index at) {
    for (size_t axis = 0; axis < at.size(); ++axis) {
      at[axis] -= op.before[axis].value();
      while (at[axis] < 0 || at[axis] >= in[0].shape[axis]) {
        if (op.mode == op::Pad::Fill) return in[1].elements[0];
        at[axis] = step_inwards(op.mode, at[axis], in[0].shape[axis]);
      }
    }
    return in[0][at];
  });
}

void compute(const op::Gather& op, const Arrays& in, Arrays& out) {
  const Array& x = in[0];
  const Array& indices = in[1];
  const size_t after = op.axis + indices.shape.size();
  fill(out[0], [&](const Index& at) {
    Index from = part(at, 0, op.axis);
    from.push_back(from_either_end(indices[part(at, op.axis, after)], x.shape[op.axis]));
    return x[join(from, part(at, after, at.size()))];
  });
}

void compute(const op::Scatter& op, const Arrays& in, Arrays& out) {
  Array& y = out[0] = in[0];
  const Array& updates = in[2];
  for_each_index(updates.shape, [&](const Index& at) {
    Scalar& element = y[with(at, 0, from_either_end(in[1][{at[0]}], y.shape[0]))];
    const auto combined = [&](Opcode how) { return binary(how, y.dtype, element, updates[at]); };
    if (op.combine == op::Combine::Replace) element = updates[at];
    if (op.combine == op::Combine::Sum) element = combined(Opcode::Add);
    if (op.combine == op::Combine::Product) element = combined(Opcode::Mul);
    if (op.combine == op::Combine::Min) element = combined(Opcode::Min);
    if (op.combine == op::Combine::Max) element = combined(Opcode::Max);
  });
}

void compute(const op::Resize& op, const Arrays& in, Arrays& out) {
  const Array& positions = in[1];
  const Array& weights = in[2];
  fill(out[0], [&](const Index& at) {
    double sum = 0;
    for (int64_t t = 0; t < positions.shape[1]; ++t) {
      const Index tap = {at[op.axis], t};
      sum += weights.real(tap) * in[0].real(with(at, op.axis, positions[tap]));
    }
    return from_real(sum);
  });
}

}  // namespace sanderling::test::reference
