#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/reference_ops.h"

namespace sanderling::test::reference {
namespace {

/// The elements that differ only along some axes.
using Group = std::vector<Scalar>;

/// Replaces each group of `x` along `axes` with the group that `function` makes of it, in `y`.
void map_groups(const Array& x, const std::vector<int>& axes, Array& y,
                const std::function<Group(Group)>& function) {
  Index firsts = x.shape;
  for (int axis : axes) firsts[axis] = 1;
  for_each_index(firsts, [&](const Index& first) {
    const auto for_each_member = [&](const Array& array, const std::function<void(size_t)>& visit) {
      Index extent;
      for (int axis : axes) extent.push_back(array.shape[axis]);
      Index at = first;
      for_each_index(extent, [&](const Index& member) {
        for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = member[i];
        visit(array.offset(at));
      });
    };
    Group group;
    for_each_member(x, [&](size_t offset) { group.push_back(x.elements[offset]); });
    group = function(std::move(group));
    size_t next = 0;
    for_each_member(y, [&](size_t offset) { y.elements[offset] = group[next++]; });
  });
}

/// The same, for a function that changes a group of floats in place.
void map_real_groups(const Array& x, const std::vector<int>& axes, Array& y,
                     const std::function<void(std::vector<double>&)>& change) {
  map_groups(x, axes, y, [&](Group group) {
    std::vector<double> reals(group.size());
    std::ranges::transform(group, reals.begin(), to_real);
    change(reals);
    std::ranges::transform(reals, group.begin(), from_real);
    return group;
  });
}

Scalar fold(const Group& group, Opcode opcode, DType type, Scalar result) {
  for (Scalar x : group) result = binary(opcode, type, result, x);
  return result;
}

Scalar reduce_group(op::Reduce::Kind kind, DType type, const Group& group) {
  const bool real = is_float(type);
  if (kind == op::Reduce::Min) {
    return fold(group, Opcode::Min, type, real ? from_real(INFINITY) : highest_of(type));
  }
  if (kind == op::Reduce::Max) {
    return fold(group, Opcode::Max, type, real ? from_real(-INFINITY) : lowest_of(type));
  }
  const DType wide = real ? DType::F64 : DType::I64;
  const auto number = [&](int64_t n) { return cast_scalar(n, DType::I64, wide); };
  if (kind == op::Reduce::Product) return fold(group, Opcode::Mul, wide, number(1));
  const Scalar sum = fold(group, Opcode::Add, wide, number(0));
  return kind == op::Reduce::Sum ? sum : binary(Opcode::Div, wide, sum, number(std::ssize(group)));
}

bool is_nan(DType type, Scalar x) { return is_float(type) && std::isnan(to_real(x)); }

/// The positions of a group's elements, best first. Equals keep their order, and NaN is the
/// largest.
Group ranking(const Group& group, DType type, bool largest) {
  Group positions(group.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, [&](int64_t i, int64_t j) {
    const Scalar low = group[largest ? j : i], high = group[largest ? i : j];
    return (is_nan(type, high) && !is_nan(type, low)) || binary(Opcode::Less, type, low, high) != 0;
  });
  return positions;
}

}  // namespace

void compute(const op::Reduce& op, const Arrays& in, Arrays& out) {
  map_groups(in[0], op.axes, out[0],
             [&](const Group& group) { return Group{reduce_group(op.kind, in[0].dtype, group)}; });
}

void compute(const op::ArgReduce& op, const Arrays& in, Arrays& out) {
  map_groups(in[0], {op.axis}, out[0], [&](Group group) {
    if (op.last) std::ranges::reverse(group);
    // NaN wins either way.
    const DType type = in[0].dtype;
    const bool has_nan = std::ranges::any_of(group, [&](Scalar x) { return is_nan(type, x); });
    const int64_t best = ranking(group, type, op.largest || has_nan).at(0);
    return Group{op.last ? std::ssize(group) - 1 - best : best};
  });
}

void compute(const op::Cumulative& op, const Arrays& in, Arrays& out) {
  const Opcode opcode = op.combine == op::Combine::Sum ? Opcode::Add : Opcode::Mul;
  map_groups(in[0], {op.axis}, out[0], [&](Group group) {
    for (size_t i = 1; i < group.size(); ++i) {
      group[i] = binary(opcode, in[0].dtype, group[i - 1], group[i]);
    }
    return group;
  });
}

void compute(const op::TopK& op, const Arrays& in, Arrays& out) {
  map_groups(in[0], {op.axis}, out[1],
             [&](const Group& group) { return ranking(group, in[0].dtype, op.largest); });
  for_each_index(out[0].shape,
                 [&](const Index& at) { out[0][at] = in[0][with(at, op.axis, out[1][at])]; });
}

void compute(const op::Softmax& op, const Arrays& in, Arrays& out) {
  map_real_groups(in[0], {op.axis}, out[0], [&](std::vector<double>& group) {
    double largest = -INFINITY;
    for (double x : group) largest = std::max(largest, x);
    double sum = 0;
    for (double x : group) sum += std::exp(x - largest);
    for (double& x : group) x = op.log ? x - largest - std::log(sum) : std::exp(x - largest) / sum;
  });
}

void compute(const op::Norm& op, const Arrays& in, Arrays& out) {
  Array summed = in[0];
  for (size_t i = 0; in.size() == 2 && i < summed.elements.size(); ++i) {
    summed.elements[i] = from_real(to_real(in[0].elements[i]) + to_real(in[1].elements[i]));
  }
  map_real_groups(summed, op.axes, out[0], [&](std::vector<double>& group) {
    const auto count = static_cast<double>(group.size());
    const double mean = op.center ? std::accumulate(group.begin(), group.end(), 0.0) / count : 0;
    double squares = 0;
    for (double x : group) squares += (x - mean) * (x - mean);
    for (double& x : group) x = (x - mean) / std::sqrt(squares / count + op.epsilon);
  });
}

/// In F32, since a level must come out exactly.
void compute(const op::Quantize&, const Arrays& in, Arrays& out) {
  float low = 0, high = 0;
  for (const Scalar element : in[0].elements) {
    const auto x = static_cast<float>(to_real(element));
    if (!(x >= low) && !std::isnan(low)) low = x;
    if (!(x <= high) && !std::isnan(high)) high = x;
  }
  const float scale = low == high ? 1 : (high - low) / 255;
  const auto level = [&](double x, Scalar zero) -> Scalar {
    const float shifted = std::nearbyint(static_cast<float>(x) / scale) + static_cast<float>(zero);
    return std::isnan(shifted) ? 0 : std::lround(std::clamp(shifted, 0.F, 255.F));
  };
  const Scalar zero = level(-low, 0);
  for (size_t i = 0; i < in[0].elements.size(); ++i) {
    out[0].elements[i] = level(to_real(in[0].elements[i]), zero);
  }
  out[1].elements[0] = from_real(scale);
  out[2].elements[0] = zero;
}

}  // namespace sanderling::test::reference
