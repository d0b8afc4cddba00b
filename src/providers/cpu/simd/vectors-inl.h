// Vector types and float functions, compiled once for each instruction set.
#if defined(SANDERLING_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SANDERLING_VECTORS_INL_H
#undef SANDERLING_VECTORS_INL_H
#else
#define SANDERLING_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <limits>

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define SANDERLING_UNROLLED(index, count) \
  HWY_UNROLL(8) for (int index = 0; index < (count); ++index)

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> kF32;
constexpr hn::CappedTag<int32_t, 16> kI32;
using Floats = hn::Vec<decltype(kF32)>;
using Ints = hn::Vec<decltype(kI32)>;
template <class T>
using LanesOf = hn::Rebind<T, decltype(kF32)>;
constexpr int64_t kLanes = hn::MaxLanes(kF32);
constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Floats splat(float x) { return hn::Set(kF32, x); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kF32, from); }
HWY_INLINE void store(Floats x, float* to) { hn::StoreU(x, kF32, to); }

/// These touch only the first `count` elements, which may be more than a vector holds.
HWY_INLINE Floats load(const float* from, int64_t count, float rest = 0) {
  return count >= kLanes ? load(from) : hn::LoadNOr(splat(rest), kF32, from, count);
}
HWY_INLINE void store(Floats x, float* to, int64_t count) {
  count >= kLanes ? store(x, to) : hn::StoreN(x, kF32, to, count);
}

/// a * b + c. The one place that knows how a target fuses them.
HWY_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
#ifdef __wasm_relaxed_simd__
  return Floats{wasm_f32x4_relaxed_madd(a.raw, b.raw, c.raw)};
#else
  return hn::MulAdd(a, b, c);
#endif
}

/// Both keep a NaN in `x`. The bound is a number.
#if HWY_ARCH_X86 || HWY_ARCH_WASM
HWY_INLINE Floats at_least(Floats x, Floats bound) { return hn::Max(bound, x); }
HWY_INLINE Floats at_most(Floats x, Floats bound) { return hn::Min(bound, x); }
#else  // Elsewhere Highway's Max and Min prefer the number.
HWY_INLINE Floats at_least(Floats x, Floats bound) { return hn::IfThenElse(x < bound, bound, x); }
HWY_INLINE Floats at_most(Floats x, Floats bound) { return hn::IfThenElse(x > bound, bound, x); }
#endif

/// Adding it rounds a small float, and leaves that integer in the low bits.
constexpr float kRounder = 0x1.8p23f;

HWY_INLINE Floats raised(Floats x, float low, float high) {
  return at_most(at_least(x, splat(low)), splat(high)) + splat(kRounder);
}
HWY_INLINE auto low_bytes(Floats x) {
  return hn::TruncateTo(LanesOf<uint8_t>(), hn::BitCast(LanesOf<uint32_t>(), x));
}

/// NaN wins in either place.
HWY_INLINE Floats maximum(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
}
HWY_INLINE Floats minimum(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b));
}

/// The highest power's coefficient comes first. Those below are minimax fits.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = splat(highest);
  ((sum = multiply_add(sum, x, splat(rest))), ...);
  return sum;
}

/// Returns f, such that exp(x) is f * 2^exponent.
HWY_INLINE Floats exp_fraction(Floats x, Ints& exponent) {
  const Floats rounder = splat(kRounder);
  const Floats shifted = multiply_add(x, splat(1.44269504f), rounder);
  exponent = hn::BitCast(kI32, shifted) - hn::BitCast(kI32, rounder);
  const Floats n = shifted - rounder;
  // ln 2 in two parts, the first so short that its product is exact.
  const Floats r =
      multiply_add(n, splat(-1.42860677e-6f), multiply_add(n, splat(-0.693145752f), x));
  return polynomial(r, 0.00138148293f, 0.00836870819f, 0.0416683815f, 0.166665211f, 0.49999994f,
                    1.0f, 1.0f);
}

HWY_INLINE Floats power_of_two(Ints exponent) {
  return hn::BitCast(kF32, hn::ShiftLeft<23>(exponent + hn::Set(kI32, 127)));
}

HWY_INLINE Floats exp(Floats x) {
  Ints exponent;
  const Floats fraction = exp_fraction(at_most(at_least(x, splat(-105)), splat(89)), exponent);
  const Ints half = hn::ShiftRight<1>(exponent);  // two factors reach subnormals and infinity
  return fraction * power_of_two(half) * power_of_two(exponent - half);
}

/// For x <= 0. Gives zero in place of results near the subnormals, which slow a processor down.
HWY_INLINE Floats exp_of_negative(Floats x) {
  const Floats lowest = splat(-80);
  Ints exponent;
  const Floats fraction = exp_fraction(at_least(x, lowest), exponent);
  return hn::IfThenZeroElse(x < lowest, fraction * power_of_two(exponent));
}

HWY_INLINE Floats sigmoid(Floats x) {
  const Floats small = exp_of_negative(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < splat(0), small, splat(1)) / (splat(1) + small);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats small = exp_of_negative(size * splat(-2));
  const Floats far = hn::CopySignToAbs((splat(1) - small) / (splat(1) + small), x);
  const Floats near = x * polynomial(x * x, -0.00572163006f, 0.0206552185f, -0.0537451431f,
                                     0.133315146f, -0.333332837f, 1.0f);
  return hn::IfThenElse(size < splat(0.625f), near, far);
}

/// The chance that a standard normal variable exceeds t, which is not negative.
HWY_INLINE Floats normal_tail(Floats t) {
  const Floats last = splat(6);  // beyond it the chance is under 1e-9
  const Floats logarithm = polynomial(at_most(t, last), -3.98913954e-07f, 7.11723533e-06f,
                                      -2.71509871e-05f, -0.000351365015f, 0.00523642031f,
                                      -0.036620494f, -0.318224728f, -0.797893882f, -0.693147004f);
  Ints exponent;
  const Floats fraction = exp_fraction(logarithm, exponent);
  return hn::IfThenZeroElse(t > last, fraction * power_of_two(exponent));
}

HWY_INLINE Floats erf(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats far = multiply_add(normal_tail(size * splat(1.41421356f)), splat(-2), splat(1));
  const Floats near = x * polynomial(x * x, 7.8891193e-05f, -0.000802084105f, 0.00518953521f,
                                     -0.0268544443f, 0.112836003f, -0.37612626f, 1.12837911f);
  return hn::IfThenElse(size < splat(1), near, hn::CopySignToAbs(far, x));
}

HWY_INLINE Floats gelu(Floats x) {
  const Floats tail = normal_tail(hn::Abs(x));
  return x * hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
