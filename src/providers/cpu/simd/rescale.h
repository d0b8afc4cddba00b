// What follows a product of bytes, in one pass: its sums become floats, and perhaps bytes again.
#pragma once

#include <optional>

#include "providers/cpu/simd/loops.h"

namespace sanderling::cpu {

/// round(clamp(x * scale, low, high)) + zero, which fits a byte.
struct Levels {
  float scale = 1, low = 0, high = 0, zero = 0;
};

/// Its steps are in the order of its members.
struct Rescaling {
  /// One for each column, or with a stride of zero one for all.
  struct Factors {
    const float* data;
    int64_t stride;
  };
  /// x * own + (byte ^ flip) * other + constant, in levels of its own.
  struct Residual {
    Plane bytes;
    uint8_t flip;
    float own, other, constant;
    Levels levels;
  };

  /// sum - zero * column_sums + integer_bias. Either may be null, and the first has whole vectors.
  int32_t zero = 0;
  const int32_t *column_sums = nullptr, *integer_bias = nullptr;
  /// x * scale + bias
  Factors scale, bias;
  std::optional<Levels> levels;
  std::optional<Residual> residual;
};

/// The rows of `sums` are whole vectors, and `result` may be the same memory.
using Rescale = void (*)(const Rescaling& how, const Plane& sums, const Plane& result, int64_t rows,
                         int64_t columns);

/// The best for this processor.
Rescale rescale_kernel();

}  // namespace sanderling::cpu
