#include "numbers.h"

#include <cmath>
#include <limits>

#include "base/scalar.h"

namespace sanderling::cli {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

class Numbers {
 public:
  explicit Numbers(const Tensor& tensor)
      : dtype_(tensor.dtype()), stride_(size_of(dtype_)), data_(tensor.bytes().data()) {}

  double operator[](int64_t index) const {
    const Scalar value = load_scalar(dtype_, data_ + index * stride_);
    return to_real(cast_scalar(value, dtype_, DType::F64));
  }

 private:
  DType dtype_;
  size_t stride_;
  const std::byte* data_;
};

}  // namespace

double number_at(const Tensor& tensor, int64_t index) { return Numbers(tensor)[index]; }

void set_number(const Tensor& tensor, int64_t index, double number) {
  const DType dtype = tensor.dtype();
  store_scalar(dtype, cast_scalar(from_real(number), DType::F64, dtype),
               &tensor.bytes()[index * size_of(dtype)]);
}

Summary summarise(const Tensor& tensor) {
  const Numbers numbers(tensor);
  const int64_t size = tensor.size();
  Summary summary{kNan, kNan, 0, 0};
  for (int64_t i = 0; i < size; ++i) {
    const double number = numbers[i];
    if (std::isfinite(number)) {
      summary.min = std::fmin(summary.min, number);
      summary.max = std::fmax(summary.max, number);
      summary.mean += number;
    } else {
      ++summary.not_finite;
    }
  }
  summary.mean /= static_cast<double>(size - summary.not_finite);
  return summary;
}

bool is_half(DType dtype) { return is_float(dtype) && bits_of(dtype) == 16; }

bool holds_positive_infinity(const Tensor& tensor) {
  const Numbers numbers(tensor);
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) {
    if (numbers[i] == kInfinity) return true;
  }
  return false;
}

double relative_difference(const Tensor& actual, const Tensor& reference) {
  if (actual.shape() != reference.shape()) return kInfinity;
  if (actual.dtype() == DType::String || reference.dtype() == DType::String) {
    const bool same =
        actual.dtype() == reference.dtype() && actual.strings() == reference.strings();
    return same ? 0 : kInfinity;
  }
  const Numbers actuals(actual), references(reference);
  double error = 0, norm = 0;
  for (int64_t i = 0, size = reference.size(); i < size; ++i) {
    const double got = actuals[i], expected = references[i];
    if (std::isfinite(got) && std::isfinite(expected)) {
      error += (got - expected) * (got - expected);
      norm += expected * expected;
    } else if (got != expected && !(std::isnan(got) && std::isnan(expected))) {
      return kInfinity;
    }
  }
  return std::sqrt(norm > 0 ? error / norm : error);
}

bool within_one_step(const Tensor& actual, const Tensor& reference) {
  if (actual.shape() != reference.shape()) return false;
  const Numbers actuals(actual), references(reference);
  for (int64_t i = 0, size = reference.size(); i < size; ++i) {
    if (std::abs(actuals[i] - references[i]) > 1) return false;
  }
  return true;
}

}  // namespace sanderling::cli
