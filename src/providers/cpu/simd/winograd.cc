#include "providers/cpu/simd/winograd.h"

#include "graph/winograd.h"
#include "providers/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/winograd.cc"
#include <hwy/foreach_target.h>
// These are compiled again for each target.
#include "providers/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {
namespace {

using winograd::kPatch;
using winograd::kTile;
using Line = Floats[kPatch];

HWY_INLINE void transform_inward(const Line& d, float* to, int64_t stride) {
  const Floats even[] = {multiply_add(splat(-4), d[2], d[4]), d[4] - d[2]};
  const Floats odd[] = {multiply_add(splat(-4), d[1], d[3]), splat(2) * (d[3] - d[1])};
  store(multiply_add(splat(4), d[0] - d[2], even[1]), to);
  store(even[0] + odd[0], to + stride);
  store(even[0] - odd[0], to + 2 * stride);
  store(even[1] + odd[1], to + 3 * stride);
  store(even[1] - odd[1], to + 4 * stride);
  store(multiply_add(splat(-2), odd[1], d[5] - d[3]), to + 5 * stride);
}

/// As integers, the sizes of floats keep their order, and NaN is the largest.
HWY_INLINE Ints size_bits(Floats x) { return hn::BitCast(kI32, hn::Abs(x)); }

HWY_INLINE void transform_outward(const Line& m, float* to, int64_t stride) {
  const Floats sums[] = {m[1] + m[2], m[3] + m[4]};
  const Floats gaps[] = {m[1] - m[2], m[3] - m[4]};
  store(m[0] + sums[0] + sums[1], to);
  store(multiply_add(splat(2), gaps[1], gaps[0]), to + stride);
  store(multiply_add(splat(4), sums[1], sums[0]), to + 2 * stride);
  store(multiply_add(splat(8), gaps[1], multiply_add(splat(4), m[5], gaps[0])), to + 3 * stride);
}

// Both go along each line, and then down each column.

void to_points(const float* const* pixels, int64_t channels, float* points, int64_t point_stride) {
  constexpr int64_t kLine = kPatch * kLanes;
  HWY_ALIGN float lines[kPatch * kLine];
  for (int64_t first = 0; first < channels; first += kLanes) {
    Line d;
    for (int64_t i = 0; i < kPatch; ++i) {
      SANDERLING_UNROLLED(j, kPatch) d[j] = load(pixels[i * kPatch + j] + first, channels - first);
      transform_inward(d, lines + i * kLine, kLanes);
    }
    for (int64_t j = 0; j < kPatch; ++j) {
      SANDERLING_UNROLLED(i, kPatch) d[i] = load(lines + i * kLine + j * kLanes);
      transform_inward(d, points + j * point_stride + first, kPatch * point_stride);
    }
  }
}

bool has_channel_of(const float* pixel, int64_t width, float size) {
  for (int64_t first = 0; first < width; first += kLanes) {
    if (!hn::AllFalse(kF32, hn::Abs(load(pixel + first)) >= splat(size))) return true;
  }
  return false;
}

bool to_pixels(const float* points, int64_t point_stride, int64_t width, float* pixels,
               int64_t line_stride, int64_t rows, int64_t columns) {
  constexpr int64_t kLine = kTile * kLanes;
  HWY_ALIGN float lines[kPatch * kLine];
  Ints peaks = hn::Zero(kI32);
  for (int64_t first = 0; first < width; first += kLanes) {
    Line m;
    for (int64_t i = 0; i < kPatch; ++i) {
      SANDERLING_UNROLLED(j, kPatch) {
        m[j] = load(points + (i * kPatch + j) * point_stride + first);
        peaks = hn::Max(peaks, size_bits(m[j]));
      }
      transform_outward(m, lines + i * kLine, kLanes);
    }
    for (int64_t j = 0; j < kTile; ++j) {
      SANDERLING_UNROLLED(i, kPatch) m[i] = load(lines + i * kLine + j * kLanes);
      transform_outward(m, pixels + j * width + first, line_stride);
    }
  }
  const auto peak = hwy::BitCastScalar<float>(hn::ReduceMax(kI32, peaks));
  bool sound = peak < winograd::kLargestProduct;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const float* pixel = pixels + i * line_stride + j * width;
      sound = sound && has_channel_of(pixel, width, peak * winograd::kLeastShare);
    }
  }
  return sound;
}

const WinogradKernels* kernels() {
  static constexpr WinogradKernels kKernels = {to_points, to_pixels};
  return &kKernels;
}

}  // namespace
}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sanderling::cpu {
const WinogradKernels& winograd_kernels() { return *SANDERLING_BEST(kernels)(); }
}  // namespace sanderling::cpu
#endif
