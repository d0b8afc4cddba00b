#pragma once

#include <optional>
#include <string>

#include "sanderling/tensor.h"

namespace sanderling::test {

/// A float may be off by relative * (|expected| + scale). Other types must be exact.
struct Tolerance {
  /// By default, a few roundings of the result's type.
  std::optional<double> relative;
  /// By default, the root mean square of the finite expected values: the error of a sum goes with
  /// the size of its terms, and not with its own.
  std::optional<double> scale;
};

constexpr Tolerance kExact = {0.0, 0.0};

/// How `actual` departs from `expected`, if it does. Any NaN equals any other, and 0 equals -0.
/// `undisturbed` is what was expected before an input was disturbed. The elements that this did not
/// change keep their scale, so that an outlier excuses no error in them.
std::optional<std::string> difference(const Tensor& actual, const Tensor& expected,
                                      const Tolerance& tolerance = {},
                                      const Tensor& undisturbed = {});

}  // namespace sanderling::test
