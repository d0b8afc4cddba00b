#include "providers/cpu/simd/rows.h"

#include <algorithm>
#include <cmath>

#include "providers/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/rows.cc"
#include <hwy/foreach_target.h>
// These are compiled again for each target.
#include "providers/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {
namespace {

constexpr int kChains = 4;  // independent sums, which hide the latency of an addition
// Long sums are made of short ones, so that rounding errors stay small.
constexpr int64_t kTermsPerPartialSum = 256;

constexpr float identity_of(Fold fold) {
  if (fold == Fold::Min) return kInfinity;
  if (fold == Fold::Max) return -kInfinity;
  return fold == Fold::Sum ? 0 : 1;
}

template <Fold kFold>
HWY_INLINE Floats combine(Floats a, Floats b) {
  if constexpr (kFold == Fold::Sum) return a + b;
  if constexpr (kFold == Fold::Product) return a * b;
  if constexpr (kFold == Fold::Min) return minimum(a, b);
  if constexpr (kFold == Fold::Max) return maximum(a, b);
}

template <Fold kFold>
HWY_INLINE float combine_lanes(Floats x) {
  if constexpr (kFold == Fold::Sum) return hn::ReduceSum(kF32, x);
  if constexpr (kFold == Fold::Product) {
    float lanes[kLanes];
    store(x, lanes);
    for (int i = 1; i < kLanes; ++i) lanes[0] *= lanes[i];
    return lanes[0];
  }
  if (!hn::AllFalse(kF32, hn::IsNaN(x))) return std::numeric_limits<float>::quiet_NaN();
  return kFold == Fold::Min ? hn::ReduceMin(kF32, x) : hn::ReduceMax(kF32, x);
}

/// Folds x, or with kSquares the squares of x - mean.
template <Fold kFold, bool kSquares = false>
float fold_row(const float* x, int64_t length, float mean = 0) {
  const auto add = [mean](Floats sum, Floats term) HWY_ATTR {
    const Floats deviation = term - splat(mean);
    return kSquares ? multiply_add(deviation, deviation, sum) : combine<kFold>(sum, term);
  };
  const Floats identity = splat(identity_of(kFold));
  Floats total = identity;
  int64_t i = 0;
  while (i + kChains * kLanes <= length) {
    const int64_t end = std::min(length, i + kTermsPerPartialSum * kChains * kLanes);
    Floats sums[kChains] = {identity, identity, identity, identity};
    for (; i + kChains * kLanes <= end; i += kChains * kLanes) {
      SANDERLING_UNROLLED(v, kChains) sums[v] = add(sums[v], load(x + i + v * kLanes));
    }
    total = combine<kFold>(
        total, combine<kFold>(combine<kFold>(sums[0], sums[1]), combine<kFold>(sums[2], sums[3])));
  }
  for (; i < length; i += kLanes) {
    total = add(total, load(x + i, length - i, kSquares ? mean : identity_of(kFold)));
  }
  return combine_lanes<kFold>(total);
}

template <class T>
HWY_INLINE const T* row_of(const Rows& x, int64_t row) {
  return static_cast<const T*>(x.data) + row * x.stride;
}

HWY_INLINE Floats load_floats(const float* from, int64_t count) { return load(from, count); }

HWY_INLINE Floats load_floats(const uint16_t* halves, int64_t count) {
  constexpr LanesOf<uint16_t> kBits;
  const auto bits = count >= kLanes ? hn::LoadU(kBits, halves) : hn::LoadN(kBits, halves, count);
  const Floats wide = hn::PromoteTo(kF32, hn::BitCast(LanesOf<hwy::float16_t>(), bits));
  if constexpr (HWY_TARGET <= HWY_AVX2 || HWY_TARGET_IS_NEON) return wide;
  // Highway's emulation takes the exponent of infinities and NaN for an ordinary one.
  return hn::Or(wide, hn::IfThenElseZero(hn::Abs(wide) >= splat(65536), splat(kInfinity)));
}

/// Folds kVectors vectors of columns from `first` on, each row times its weight if kWeighted.
template <Fold kFold, bool kWeighted, int kVectors, class T>
HWY_INLINE void fold_strip(const Rows& x, int64_t first, const float* weights, float* result) {
  const int64_t count = kVectors == 1 ? x.length - first : kLanes;
  Floats totals[kVectors];
  Floats sums[kVectors];
  SANDERLING_UNROLLED(v, kVectors) totals[v] = sums[v] = splat(identity_of(kFold));
  for (int64_t row = 0; row < x.count;) {
    for (const int64_t end = std::min(x.count, row + kTermsPerPartialSum); row < end; ++row) {
      SANDERLING_UNROLLED(v, kVectors) {
        const Floats term = load_floats(row_of<T>(x, row) + first + v * kLanes, count);
        sums[v] = kWeighted ? multiply_add(term, splat(weights[row]), sums[v])
                            : combine<kFold>(sums[v], term);
      }
    }
    SANDERLING_UNROLLED(v, kVectors) {
      totals[v] = combine<kFold>(totals[v], sums[v]);
      sums[v] = splat(identity_of(kFold));
    }
  }
  SANDERLING_UNROLLED(v, kVectors) store(totals[v], result + first + v * kLanes, count);
}

template <Fold kFold, bool kWeighted = false, class T = float>
void fold_columns(const Rows& x, const float* weights, float* result) {
  int64_t i = 0;
  for (; i + kChains * kLanes <= x.length; i += kChains * kLanes) {
    fold_strip<kFold, kWeighted, kChains, T>(x, i, weights, result);
  }
  for (; i < x.length; i += kLanes) fold_strip<kFold, kWeighted, 1, T>(x, i, weights, result);
}

float any_fold_row(Fold fold, const float* x, int64_t length) {
  if (fold == Fold::Sum) return fold_row<Fold::Sum>(x, length);
  if (fold == Fold::Product) return fold_row<Fold::Product>(x, length);
  return fold == Fold::Min ? fold_row<Fold::Min>(x, length) : fold_row<Fold::Max>(x, length);
}

void any_fold_columns(Fold fold, const Rows& x, float* result) {
  if (fold == Fold::Sum) fold_columns<Fold::Sum>(x, nullptr, result);
  if (fold == Fold::Product) fold_columns<Fold::Product>(x, nullptr, result);
  if (fold == Fold::Min) fold_columns<Fold::Min>(x, nullptr, result);
  if (fold == Fold::Max) fold_columns<Fold::Max>(x, nullptr, result);
}

/// result = (x - shift) * scale + bias
void rescale(const float* x, int64_t length, float shift, float scale, float bias, float* result) {
  for (int64_t i = 0; i < length; i += kLanes) {
    const Floats shifted = load(x + i, length - i) - splat(shift);
    store(multiply_add(shifted, splat(scale), splat(bias)), result + i, length - i);
  }
}

void divide(float* x, int64_t length, float divisor) {
  for (int64_t i = 0; i < length; i += kLanes)
    store(load(x + i, length - i) / splat(divisor), x + i, length - i);
}

float softmax(const float* x, int64_t length, bool log, float* result) {
  const float largest = fold_row<Fold::Max>(x, length);
  Floats totals = splat(0);
  for (int64_t i = 0; i < length;) {
    Floats sums = splat(0);
    for (const int64_t end = std::min(length, i + kTermsPerPartialSum * kLanes); i < end;
         i += kLanes) {
      const Floats weight = exp_of_negative(load(x + i, length - i, -kInfinity) - splat(largest));
      sums += weight;
      if (!log) store(weight, result + i, length - i);
    }
    totals += sums;
  }
  const float total = hn::ReduceSum(kF32, totals);
  if (log) {
    rescale(x, length, largest, 1, -std::log(total), result);
  } else {
    rescale(result, length, 0, 1 / total, 0, result);
  }
  return largest;
}

void normalize(const float* x, int64_t length, bool center, float epsilon, float* result) {
  const auto count = static_cast<float>(length);
  const float mean = center ? fold_row<Fold::Sum>(x, length) / count : 0;
  const float variance = fold_row<Fold::Sum, true>(x, length, mean) / count;
  rescale(x, length, mean, 1 / std::sqrt(variance + epsilon), 0, result);
}

template <class T>
void dot_rows_of(const Rows& x, const float* factors, float scale, float* result) {
  for (int64_t row = 0; row < x.count; ++row) {
    const T* terms = row_of<T>(x, row);
    Floats sums[kChains] = {splat(0), splat(0), splat(0), splat(0)};
    int64_t i = 0;
    for (; i + kChains * kLanes <= x.length; i += kChains * kLanes) {
      SANDERLING_UNROLLED(v, kChains) {
        const int64_t at = i + v * kLanes;
        sums[v] = multiply_add(load_floats(terms + at, kLanes), load(factors + at), sums[v]);
      }
    }
    Floats sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; i < x.length; i += kLanes) {
      sum =
          multiply_add(load_floats(terms + i, x.length - i), load(factors + i, x.length - i), sum);
    }
    result[row] = scale * hn::ReduceSum(kF32, sum);
  }
}

void dot_rows(const Rows& x, const float* factors, float scale, float* result) {
  (x.halves ? dot_rows_of<uint16_t> : dot_rows_of<float>)(x, factors, scale, result);
}

void mix_rows(const Rows& x, const float* weights, float* result) {
  (x.halves ? fold_columns<Fold::Sum, true, uint16_t> : fold_columns<Fold::Sum, true>)(x, weights,
                                                                                       result);
}

void decay_and_add(float* x, const Rows& shape, const float* decays, const float* factors,
                   const float* added) {
  for (int64_t row = 0; row < shape.count; ++row, x += shape.stride) {
    const Floats decay = splat(decays[row]);
    const Floats factor = splat(factors[row]);
    int64_t i = 0;
    for (; i + kLanes <= shape.length; i += kLanes) {
      store(multiply_add(load(added + i), factor, load(x + i) * decay), x + i);
    }
    for (; i < shape.length; ++i) x[i] = x[i] * decays[row] + factors[row] * added[i];
  }
}

void squash(float* x, int64_t length, float limit) {
  for (int64_t i = 0; i < length; i += kLanes) {
    store(tanh(load(x + i, length - i) / splat(limit)) * splat(limit), x + i, length - i);
  }
}

void scale_columns(float* x, int64_t rows, int64_t width, const float* factors) {
  for (int64_t i = 0; i < width; i += kLanes) {
    const Floats factor = load(factors + i);
    for (float* at = x + i; at < x + rows * width; at += width) store(load(at) * factor, at);
  }
}

void weigh_columns(float* scores, int64_t rows, int64_t width, const RunningSoftmax& state) {
  const float* end = scores + rows * width;
  for (int64_t i = 0; i < width; i += kLanes) {
    const Floats earlier = load(state.largest + i);
    Floats largest = earlier;
    for (const float* at = scores + i; at < end; at += width) largest = hn::Max(load(at), largest);
    const Floats shift = hn::IfThenZeroElse(largest == splat(-kInfinity), largest);
    const Floats decay = exp_of_negative(earlier - shift);
    Floats total = splat(0);
    for (float* at = scores + i; at < end; at += width) {
      const Floats weight = exp_of_negative(load(at) - shift);
      total += weight;
      store(weight, at);
    }
    store(largest, state.largest + i);
    store(multiply_add(load(state.total + i), decay, total), state.total + i);
    store(decay, state.decay + i);
  }
}

const RowKernels* kernels() {
  static constexpr RowKernels kKernels = {.fold_row = any_fold_row,
                                          .fold_columns = any_fold_columns,
                                          .softmax = softmax,
                                          .normalize = normalize,
                                          .divide = divide,
                                          .dot_rows = dot_rows,
                                          .mix_rows = mix_rows,
                                          .decay_and_add = decay_and_add,
                                          .squash = squash,
                                          .scale_columns = scale_columns,
                                          .weigh_columns = weigh_columns};
  return &kKernels;
}

}  // namespace
}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sanderling::cpu {
const RowKernels& row_kernels() { return *SANDERLING_BEST(kernels)(); }
}  // namespace sanderling::cpu
#endif
