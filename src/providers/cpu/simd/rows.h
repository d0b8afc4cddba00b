// Vector kernels that reduce or normalise rows and columns of floats.
#pragma once

#include "providers/cpu/simd/loops.h"

namespace sanderling::cpu {

enum class Fold : uint8_t { Sum, Product, Min, Max };

/// Rows of floats, `stride` elements apart.
struct Rows {
  const void* data;
  int64_t count, length, stride;
  bool halves = false;  // F16, which only dot_rows and mix_rows take
};

/// For each column of scores, the state of a softmax that has seen only some of its rows.
struct RunningSoftmax {
  float* largest;
  float* total;
  float* decay;  // what the weights of earlier rows must be multiplied by
};

struct RowKernels {
  float (*fold_row)(Fold fold, const float* x, int64_t length);
  void (*fold_columns)(Fold fold, const Rows& x, float* result);
  /// Returns the largest element. It may work in place.
  float (*softmax)(const float* x, int64_t length, bool log, float* result);
  void (*normalize)(const float* x, int64_t length, bool center, float epsilon, float* result);
  void (*divide)(float* x, int64_t length, float divisor);

  /// result[i] = scale * dot(row i, factors)
  void (*dot_rows)(const Rows& x, const float* factors, float scale, float* result);
  /// result = the sum of weights[i] * row i
  void (*mix_rows)(const Rows& x, const float* weights, float* result);

  /// Row i becomes decays[i] * row i + factors[i] * added. `x` is where `shape` has its data.
  void (*decay_and_add)(float* x, const Rows& shape, const float* decays, const float* factors,
                        const float* added);

  /// x = limit * tanh(x / limit)
  void (*squash)(float* x, int64_t length, float limit);

  // These two work in place on dense rows of whole vectors.
  void (*scale_columns)(float* x, int64_t rows, int64_t width, const float* factors);
  /// Turns scores into weights that are yet to be divided by their total.
  void (*weigh_columns)(float* scores, int64_t rows, int64_t width, const RunningSoftmax& state);
};

/// The best for this processor.
const RowKernels& row_kernels();

}  // namespace sanderling::cpu
