#include "support/compare.h"

#include <cmath>

#include "base/buffer.h"
#include "support/array.h"

namespace sanderling::test {
namespace {

double default_relative(DType type) {
  if (type == DType::F64) return 1e-12;
  if (type == DType::F32) return 2e-5;
  if (type == DType::F16) return 2e-3;
  if (type == DType::BF16) return 1.6e-2;
  return 0;
}

double root_mean_square(const Array& x) {
  double sum = 0;
  double count = 0;
  for (Scalar element : x.elements) {
    if (!std::isfinite(to_real(element))) continue;
    sum += to_real(element) * to_real(element);
    ++count;
  }
  return count > 0 ? std::sqrt(sum / count) : 0;
}

bool is_close(double actual, double expected, double relative, double scale) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= relative * (std::abs(expected) + scale);
}

std::string show(DType type, Scalar value) {
  return is_float(type) ? text("{:.9g}", to_real(value)) : text("{}", value);
}

}  // namespace

std::optional<std::string> difference(const Tensor& actual, const Tensor& expected,
                                      const Tolerance& tolerance, const Tensor& undisturbed) {
  const DType type = expected.dtype();
  if (actual.dtype() != type || actual.shape() != expected.shape()) {
    return text("is {}{}, not {}{}", name_of(actual.dtype()), describe(actual.shape()),
                name_of(type), describe(expected.shape()));
  }
  const Array got(actual);
  const Array want(expected);
  const double relative = tolerance.relative.value_or(default_relative(type));
  const Array before(undisturbed ? undisturbed : expected);
  const double calm_scale = tolerance.scale.value_or(root_mean_square(before));
  const double disturbed_scale = std::max(calm_scale, root_mean_square(want));

  constexpr int kShown = 5;
  int64_t wrong = 0;
  std::string examples;
  for_each_index(want.shape, [&](const Index& at) {
    const double scale = want[at] == before[at] ? calm_scale : disturbed_scale;
    const bool same = is_float(type) ? is_close(got.real(at), want.real(at), relative, scale)
                                     : got[at] == want[at];
    if (same || ++wrong > kShown) return;
    examples +=
        text("\n  {} is {}, not {}", describe(at), show(type, got[at]), show(type, want[at]));
  });
  if (wrong == 0) return std::nullopt;
  return text("differs in {} of {} elements:{}", wrong, expected.size(), examples);
}

}  // namespace sanderling::test
