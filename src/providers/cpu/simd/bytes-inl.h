// Sums of products of the bytes in 32-bit lanes, compiled once for each instruction set.
#if defined(SANDERLING_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SANDERLING_BYTES_INL_H
#undef SANDERLING_BYTES_INL_H
#else
#define SANDERLING_BYTES_INL_H
#endif

#include "providers/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {

constexpr hn::Repartition<uint8_t, decltype(kI32)> kU8;
constexpr hn::Repartition<int8_t, decltype(kI32)> kI8;
constexpr hn::Repartition<int16_t, decltype(kI32)> kI16;
using Shorts = hn::Vec<decltype(kI16)>;

// A baseline of NEON, as on Apple's devices, says nothing of dot products.
#undef SANDERLING_ARM_DOT_PRODUCTS
#if HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64 && \
    (HWY_STATIC_TARGET != HWY_NEON || defined(__ARM_FEATURE_DOTPROD))
#define SANDERLING_ARM_DOT_PRODUCTS 1
#else
#define SANDERLING_ARM_DOT_PRODUCTS 0
#endif

/// Whether one instruction adds four products to a lane, exactly.
constexpr bool kByteDotProducts = HWY_TARGET == HWY_AVX3_DL || SANDERLING_ARM_DOT_PRODUCTS;
/// Whether it takes the first bytes as signed too.
constexpr bool kBothSigned = SANDERLING_ARM_DOT_PRODUCTS;

HWY_INLINE Ints add_four_products(Ints bytes, Ints signed_bytes, Ints sum) {
#if SANDERLING_ARM_DOT_PRODUCTS
  asm(".arch_extension dotprod\n sdot %0.4s, %1.16b, %2.16b"
      : "+w"(sum.raw)
      : "w"(bytes.raw), "w"(signed_bytes.raw));
  return sum;
#elif HWY_TARGET == HWY_AVX2  // only with kAvxVnni
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(bytes.raw), "x"(signed_bytes.raw));
  return sum;
#elif defined(__wasm_relaxed_simd__)
  return Ints{wasm_i32x4_relaxed_dot_i8x16_i7x16_add(signed_bytes.raw, bytes.raw, sum.raw)};
#else
  return hn::SumOfMulQuadAccumulate(kI32, hn::BitCast(kU8, bytes), hn::BitCast(kI8, signed_bytes),
                                    sum);
#endif
}

/// For lanes of two 16-bit integers.
HWY_INLINE Ints add_pair_products(Ints a, Ints b, Ints sum) {
#if HWY_TARGET == HWY_AVX3_DL  // GCC would copy the sum before and after its intrinsic.
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#else
  return sum + hn::WidenMulPairwiseAdd(kI32, hn::BitCast(kI16, a), hn::BitCast(kI16, b));
#endif
}

/// The sums of neighbouring products. The caller sees to it that they fit.
HWY_INLINE Shorts two_products(Ints unsigned_bytes, Ints signed_bytes) {
#ifdef __wasm_relaxed_simd__  // Engines differ for unsigned bytes from 128 up.
  return Shorts{wasm_i16x8_relaxed_dot_i8x16_i7x16(signed_bytes.raw, unsigned_bytes.raw)};
#else
  return hn::SatWidenMulPairwiseAdd(kI16, hn::BitCast(kU8, unsigned_bytes),
                                    hn::BitCast(kI8, signed_bytes));
#endif
}

/// The best way that a processor has to multiply any unsigned bytes by signed ones.
enum class ByteProducts : uint8_t {
  Pairs,       // widened, by add_pair_products
  Bounded,     // by two_products, which needs small weights
  Dots,        // by add_four_products
  SignedDots,  // the same, once the unsigned bytes are lowered by 128
};

#ifdef __wasm_relaxed_simd__
/// An engine may read the bytes as signed or not, and saturate their pairs or not, but must always
/// do the same. The extremes tell which.
inline ByteProducts byte_products() {
  const volatile int32_t highest = -1, lowest = static_cast<int32_t>(0x80808080);
  const Ints ones = hn::Set(kI32, highest), tops = hn::Set(kI32, lowest), none = hn::Zero(kI32);
  if (hn::GetLane(add_four_products(ones, tops, none)) == 4 * 255 * -128) return ByteProducts::Dots;
  if (hn::GetLane(add_four_products(tops, tops, none)) == 4 * 128 * 128)
    return ByteProducts::SignedDots;
  return hn::GetLane(two_products(ones, ones)) == 2 * -255 ? ByteProducts::Bounded
                                                           : ByteProducts::Pairs;
}
#elif HWY_TARGET == HWY_AVX2
inline ByteProducts byte_products() {
  return (usable_targets() & kAvxVnni) != 0 ? ByteProducts::Dots : ByteProducts::Bounded;
}
#else
constexpr ByteProducts byte_products() {
  if (kByteDotProducts) return kBothSigned ? ByteProducts::SignedDots : ByteProducts::Dots;
  return HWY_TARGET == HWY_AVX3 ? ByteProducts::Bounded : ByteProducts::Pairs;
}
#endif

/// For at most eight steps, and without dot products for codes under 16. `sum` is then two halves.
HWY_INLINE Ints add_small_products(Ints codes, Ints signed_bytes, Ints sum) {
  if constexpr (kByteDotProducts) return add_four_products(codes, signed_bytes, sum);
#if defined(__wasm_relaxed_simd__) || (HWY_ARCH_X86 && HWY_TARGET != HWY_SSE2)
  const Shorts pairs = two_products(codes, signed_bytes);
#else  // Highway's emulation would spend instructions on saturating.
  const Shorts a = hn::BitCast(kI16, codes);
  const Shorts b = hn::BitCast(kI16, signed_bytes);
  const Shorts pairs = (a & hn::Set(kI16, 0xFF)) * hn::ShiftRight<8>(hn::ShiftLeft<8>(b)) +
                       hn::ShiftRight<8>(a) * hn::ShiftRight<8>(b);
#endif
  return hn::BitCast(kI32, hn::BitCast(kI16, sum) + pairs);
}

HWY_INLINE Ints add_halves(Shorts x) { return hn::WidenMulPairwiseAdd(kI32, x, hn::Set(kI16, 1)); }

HWY_INLINE Ints total_of_small_products(Ints sum) {
  return kByteDotProducts ? sum : add_halves(hn::BitCast(kI16, sum));
}

/// Stops the compiler from regrouping a sum of integers, for which it would run out of registers.
HWY_INLINE void keep_in_order([[maybe_unused]] Ints& sum) {
#if HWY_ARCH_X86
  asm("" : "+v"(sum.raw));
#elif HWY_TARGET_IS_NEON
  asm("" : "+w"(sum.raw));
#endif
}

}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
