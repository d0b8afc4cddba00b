#include "support/arg.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/buffer.h"
#include "graph/build.h"

namespace sanderling::test {
namespace {

/// Views that need more axes than there are leave the argument dense.
View view_for(const Arg& arg) {
  const size_t needed = arg.view == View::Rotated ? 3 : arg.view == View::Transposed ? 2 : 1;
  return arg.shape.size() < needed ? View::Dense : arg.view;
}

Index fed_shape(const Arg& arg) {
  Index shape = arg.shape;
  const View view = view_for(arg);
  if (view == View::Transposed) std::swap(shape.back(), shape[shape.size() - 2]);
  if (view == View::Rotated) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  if (view == View::Aligned) shape.back() += 8;
  if (view == View::Misaligned) shape.back() += 3;
  if (view == View::Backwards) shape.back() *= 2;
  if (view == View::Repeated) shape.front() = 1;
  return shape;
}

// The standard's distributions differ between libraries; its engines do not.
Scalar draw(const Arg& arg, std::mt19937_64& random) {
  const double unit = std::ldexp(static_cast<double>(random() >> 11), -53);
  const auto [low, high] = arg.range.value_or(std::pair(-1.0, 1.0));
  if (is_float(arg.dtype)) return from_real(low + unit * (high - low));
  if (arg.range) return static_cast<Scalar>(std::floor(low + unit * (high - low + 1)));
  return arg.dtype == DType::Bool ? unit < 0.5 : static_cast<Scalar>(random());
}

}  // namespace

Arg Arg::between(double low, double high) const {
  Arg arg = *this;
  arg.range = {low, high};
  return arg;
}

Arg Arg::values(const std::vector<double>& numbers) const {
  std::vector<Scalar> exact;
  for (double number : numbers) exact.push_back(cast_scalar(from_real(number), DType::F64, dtype));
  return scalars(std::move(exact));
}

Arg Arg::scalars(std::vector<Scalar> exact) const {
  Arg arg = *this;
  arg.pattern = std::move(exact);
  return arg;
}

Arg Arg::constant() const {
  Arg arg = *this;
  arg.is_constant = true;
  return arg;
}

Arg Arg::finite() const {
  Arg arg = *this;
  arg.is_finite = true;
  return arg;
}

Arg Arg::dynamic(const std::vector<int>& axes) const {
  Arg arg = *this;
  for (int axis : axes) arg.dynamic_axes |= 1U << axis;
  return arg;
}

Arg Arg::viewed(View how) const {
  Arg arg = *this;
  arg.view = how;
  return arg;
}

Tensor Arg::generate(uint64_t seed) const {
  std::mt19937_64 random(seed);
  Array array(dtype, fed_shape(*this));
  for (size_t i = 0; i < array.elements.size(); ++i) {
    array.elements[i] = pattern.empty() ? draw(*this, random) : pattern[i % pattern.size()];
  }
  return array.tensor();
}

Value Arg::view_of(Value fed) const {
  switch (view_for(*this)) {
    case View::Dense: break;
    case View::Transposed: return swap_axes(fed, -1, -2);
    case View::Rotated: return move_axis(fed, 1, -1);
    case View::Aligned: return slice(fed, -1, 4, fed.dim(-1) - 8);
    case View::Misaligned: return slice(fed, -1, 1, fed.dim(-1) - 3);
    case View::Backwards: return slice(fed, -1, fed.dim(-1) - 1, floor_div(fed.dim(-1), 2), -2);
    case View::Repeated: {
      Shape repeated = fed.shape();
      repeated.front() = shape.front();
      return broadcast(fed, repeated);
    }
  }
  return fed;
}

std::string Arg::text() const {
  constexpr const char* kViews[] = {
      "", " transposed", " rotated", " aligned", " misaligned", " backwards", " repeated"};
  return sanderling::text("{}{}{}{}", is_constant ? "constant " : "", name_of(dtype),
                          describe(shape), kViews[static_cast<int>(view)]);
}

}  // namespace sanderling::test
