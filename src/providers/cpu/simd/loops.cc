#include "providers/cpu/simd/loops.h"

#include <cmath>
#include <cstring>

#include "graph/program.h"
#include "providers/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/loops.cc"
#include <hwy/foreach_target.h>
// These are compiled again for each target.
#include <hwy/contrib/math/math-inl.h>

#include "providers/cpu/simd/copy-inl.h"
#include "providers/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {
namespace {

using enum Opcode;

/// Elements of every type are worked on as Floats or Ints. A Bool is 0 or 1.
template <class T>
HWY_INLINE auto load_lanes(const Stream& stream, int64_t index) {
  if constexpr (std::is_same_v<T, bool>) {
    return hn::Min(load_lanes<uint8_t>(stream, index), hn::Set(kI32, 1));
  } else {
    const auto elements = hn::LoadU(LanesOf<T>(), stream.at<T>(index));
    if constexpr (sizeof(T) == 4) return elements;
    if constexpr (sizeof(T) < 4 && !std::is_integral_v<T>) return hn::PromoteTo(kF32, elements);
    if constexpr (sizeof(T) < 4 && std::is_integral_v<T>) return hn::PromoteTo(kI32, elements);
  }
}

template <class T, class V>
HWY_INLINE void store_lanes(V x, std::byte* result, int64_t index) {
  if constexpr (sizeof(T) < 4 && std::is_integral_v<T>) {
    using Bits = hwy::UnsignedFromSize<sizeof(T)>;
    hn::StoreU(hn::TruncateTo(LanesOf<Bits>(), hn::BitCast(LanesOf<uint32_t>(), x)),
               LanesOf<Bits>(), reinterpret_cast<Bits*>(result) + index);
  } else if constexpr (sizeof(T) == 2) {
    hn::StoreU(hn::DemoteTo(LanesOf<T>(), x), LanesOf<T>(), reinterpret_cast<T*>(result) + index);
  } else {
    hn::StoreU(x, LanesOf<T>(), reinterpret_cast<T*>(result) + index);
  }
}

template <class Mask>
HWY_INLINE Ints truth(Mask mask) {
  return hn::IfThenElseZero(hn::RebindMask(kI32, mask), hn::Set(kI32, 1));
}

/// For the rare vectors that hold a value outside a fast formula's range.
template <class T>
HWY_NOINLINE hn::Vec<LanesOf<T>> lane_by_lane(Opcode opcode, Floats x) {
  constexpr DType kResult = dtype_of<T>();
  float operands[kLanes];
  T results[kLanes];
  store(x, operands);
  for (int i = 0; i < kLanes; ++i) {
    const Scalar value = evaluate(opcode, kResult, DType::F32, from_real(operands[i]));
    store_scalar(kResult, value, &results[i]);
  }
  return hn::LoadU(LanesOf<T>(), results);
}

HWY_INLINE bool all_below(Floats x, float limit) {
  return hn::AllTrue(kF32, hn::Abs(x) < splat(limit));
}

/// Where Highway emulates rounding, it loses the sign of a zero.
HWY_INLINE Floats signed_as(Floats x, Floats rounded) { return hn::CopySign(rounded, x); }

HWY_INLINE Floats sign(Floats x) {
  const Floats unit = hn::IfThenZeroElse(x == splat(0), hn::CopySignToAbs(splat(1), x));
  return hn::IfThenElse(hn::IsNaN(x), x, unit);
}

template <Opcode kOpcode>
HWY_INLINE Floats library_function(Floats x) {
  if constexpr (kOpcode == Log) {
    if (all_below(x, kInfinity) && hn::AllTrue(kF32, x > splat(0))) return hn::Log(kF32, x);
  } else if constexpr (kOpcode == Asin || kOpcode == Acos) {
    if (hn::AllTrue(kF32, hn::Abs(x) <= splat(1))) {
      return kOpcode == Asin ? hn::Asin(kF32, x) : hn::Acos(kF32, x);
    }
  } else if constexpr (kOpcode == Atan) {
    if (all_below(x, kInfinity)) return hn::Atan(kF32, x);
  } else if (all_below(x, 1000)) {
    return kOpcode == Sin ? hn::Sin(kF32, x) : hn::Cos(kF32, x);
  }
  return lane_by_lane<float>(kOpcode, x);
}

template <Opcode kOpcode, class V>
HWY_INLINE auto compute(V x) {
  if constexpr (kOpcode == Abs) return hn::Abs(x);
  if constexpr (kOpcode == Neg) return hn::Neg(x);
  if constexpr (kOpcode == Sign) return sign(x);
  if constexpr (kOpcode == Floor) return signed_as(x, hn::Floor(x));
  if constexpr (kOpcode == Ceil) return signed_as(x, hn::Ceil(x));
  if constexpr (kOpcode == Sqrt) return hn::Sqrt(x);
  if constexpr (kOpcode == Exp) return exp(x);
  if constexpr (kOpcode == Tanh) return tanh(x);
  if constexpr (kOpcode == Erf) return erf(x);
  if constexpr (kOpcode == Sigmoid) return sigmoid(x);
  if constexpr (kOpcode == Gelu) return gelu(x);
  if constexpr (kOpcode >= Log && kOpcode <= Atan) {
    return library_function<kOpcode>(x);
  }
  if constexpr (kOpcode == IsNan) return truth(hn::IsNaN(x));
  if constexpr (kOpcode == IsInf) return truth(hn::IsInf(x));
}

template <Opcode kOpcode, class V>
HWY_INLINE auto compute(V a, V b) {
  constexpr bool kFloats = std::is_same_v<V, Floats>;
  if constexpr (kOpcode == Add) return a + b;
  if constexpr (kOpcode == Sub) return a - b;
  if constexpr (kOpcode == Mul) return a * b;
  if constexpr (kOpcode == Min && kFloats) return minimum(a, b);
  if constexpr (kOpcode == Max && kFloats) return maximum(a, b);
  if constexpr (kOpcode == Min && !kFloats) return hn::Min(a, b);
  if constexpr (kOpcode == Max && !kFloats) return hn::Max(a, b);
  if constexpr (kOpcode == Equal) return truth(a == b);
  if constexpr (kOpcode == Less) return truth(a < b);
  if constexpr (kOpcode == LessEqual) return truth(a <= b);
}

template <class To, class V>
HWY_INLINE auto convert(V x) {
  constexpr bool kFromFloats = std::is_same_v<V, Floats>;
  if constexpr (std::is_same_v<To, bool>) {
    return truth(hn::Not(x == hn::Zero(hn::DFromV<V>())));  // true for NaN
  } else if constexpr (kFromFloats != std::is_integral_v<To>) {
    return x;
  } else if constexpr (kFromFloats) {
    return all_below(x, 0x1p31f) ? hn::ConvertInRangeTo(kI32, x) : lane_by_lane<int32_t>(Cast, x);
  } else {
    return hn::ConvertTo(kF32, x);
  }
}

template <Opcode kOpcode, class Result, class T, int kArity>
void loop(Stream a, Stream b, const Stream& third, std::byte* result, int64_t count) {
  const Stream c = third;
  for (int64_t i = 0; i < count; i += kLanes) {
    if constexpr (kOpcode == Select) {
      const auto chosen = hn::RebindMask(kF32, load_lanes<uint8_t>(a, i) != hn::Zero(kI32));
      store_lanes<T>(hn::IfThenElse(chosen, load_lanes<T>(b, i), load_lanes<T>(c, i)), result, i);
    } else if constexpr (kOpcode == Cast) {
      store_lanes<Result>(convert<Result>(load_lanes<T>(a, i)), result, i);
    } else if constexpr (kArity == 1) {
      store_lanes<Result>(compute<kOpcode>(load_lanes<T>(a, i)), result, i);
    } else {
      store_lanes<Result>(compute<kOpcode>(load_lanes<T>(a, i), load_lanes<T>(b, i)), result, i);
    }
  }
}

/// The C library's is several times slower than its other functions.
void tanh_of_doubles(Stream a, Stream /*b*/, const Stream& /*c*/, std::byte* result,
                     int64_t count) {
  constexpr hn::CappedTag<double, 8> kF64;
  for (int64_t i = 0; i < count; i += hn::MaxLanes(kF64)) {
    const auto x = hn::LoadU(kF64, a.at<double>(i));
    hn::StoreU(hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(kF64, x)), kF64,
               reinterpret_cast<double*>(result) + i);
  }
}

/// The next few vectors of a stream.
template <int kVectors>
HWY_INLINE void load_vectors(Stream stream, int64_t index, Floats (&x)[kVectors]) {
  if (stream.mask == 0) {
    const Floats repeated = load(stream.at<float>(0));
    SANDERLING_UNROLLED(v, kVectors) x[v] = repeated;
  } else if (stream.mask < 0) {
    SANDERLING_UNROLLED(v, kVectors) x[v] = load(stream.at<float>(index) + v * kLanes);
  } else {
    SANDERLING_UNROLLED(v, kVectors) x[v] = load(stream.at<float>(index + v * kLanes));
  }
}

template <int kVectors>
HWY_INLINE void chain_vectors(const Stream* streams, int first, std::span<const Link> links,
                              std::byte* result, int64_t index) {
  Floats x[kVectors];
  if (const Link::Kind kind = links[0].kind;
      kind == Link::FromUnsigned || kind == Link::FromSigned) {
    const Stream bytes = streams[first];
    const Ints flip = hn::Set(kI32, kind == Link::FromSigned ? -INT8_MIN : 0);
    SANDERLING_UNROLLED(v, kVectors) {
      x[v] = hn::ConvertTo(kF32, (load_lanes<uint8_t>(bytes, index + v * kLanes) ^ flip) - flip);
    }
    links = links.subspan(1);
  } else {
    load_vectors(streams[first], index, x);
  }
  for (const Link& link : links) {
    Floats y[kVectors];
    load_vectors(streams[link.operand], index, y);
#define SANDERLING_LINK(kind, expression) \
  case Link::kind: SANDERLING_UNROLLED(v, kVectors) x[v] = expression; break
    switch (link.kind) {
      SANDERLING_LINK(Add, x[v] + y[v]);
      SANDERLING_LINK(Subtract, x[v] - y[v]);
      SANDERLING_LINK(SubtractFrom, y[v] - x[v]);
      SANDERLING_LINK(Multiply, x[v] * y[v]);
      SANDERLING_LINK(Divide, x[v] / y[v]);
      SANDERLING_LINK(DivideInto, y[v] / x[v]);
      SANDERLING_LINK(AtLeast, at_least(x[v], y[v]));
      SANDERLING_LINK(AtMost, at_most(x[v], y[v]));
      SANDERLING_LINK(Round, signed_as(x[v], hn::Round(x[v])));
      SANDERLING_LINK(FromInts, hn::ConvertTo(kF32, hn::BitCast(kI32, x[v])));
      default:
        const Floats low = splat(link.kind == Link::ToSigned ? INT8_MIN : 0);
        SANDERLING_UNROLLED(v, kVectors) {
          const Floats level =
              at_most(at_least(hn::Round(x[v]) + y[v], low), low + splat(UINT8_MAX));
          store_lanes<uint8_t>(hn::ConvertInRangeTo(kI32, level), result, index + v * kLanes);
        }
        return;
    }
#undef SANDERLING_LINK
  }
  SANDERLING_UNROLLED(v, kVectors) store_lanes<float>(x[v], result, index + v * kLanes);
}

void chain(const Stream* streams, int first, std::span<const Link> links, std::byte* result,
           int64_t count) {
  constexpr int kVectors = HWY_REGISTERS > 16 && !HWY_ARCH_WASM ? 8 : 4;  // a quarter of them
  int64_t i = 0;
  for (; i + kVectors * kLanes <= count; i += kVectors * kLanes) {
    chain_vectors<kVectors>(streams, first, links, result, i);
  }
  for (; i < count; i += kChunk) chain_vectors<kChunk / kLanes>(streams, first, links, result, i);
}

template <class Result, class T, int kArity, Opcode... kOpcodes>
Loop among(Opcode opcode) {
  Loop found = nullptr;
  ((found = opcode == kOpcodes ? loop<kOpcodes, Result, T, kArity> : found), ...);
  return found;
}

template <class T>
constexpr DType kTypeOf = dtype_of<T>();
template <>
[[maybe_unused]] constexpr DType kTypeOf<hwy::float16_t> = DType::F16;
template <>
constexpr DType kTypeOf<hwy::bfloat16_t> = DType::BF16;

/// The casts between T and each of the others, in both directions.
template <class T, class... Others>
Loop casts_of(DType to, DType from) {
  Loop found = nullptr;
  if (from == kTypeOf<T>) ((found = to == kTypeOf<Others> ? loop<Cast, Others, T, 1> : found), ...);
  if (to == kTypeOf<T>) ((found = from == kTypeOf<Others> ? loop<Cast, T, Others, 1> : found), ...);
  return found;
}

template <class T>
Loop find_arithmetic(Opcode opcode) {
  if (Loop found = among<T, T, 1, Abs, Neg>(opcode)) return found;
  if (Loop found = among<T, T, 2, Min, Max>(opcode)) return found;
  return among<bool, T, 2, Equal, Less, LessEqual>(opcode);
}

/// The rest of their arithmetic is done by links.
Loop find_for_floats(Opcode opcode) {
  if (Loop found = find_arithmetic<float>(opcode)) return found;
  if (Loop found = among<bool, float, 1, IsNan, IsInf>(opcode)) return found;
  return among<float, float, 1, Sign, Floor, Ceil, Sqrt, Exp, Log, Sin, Cos, Asin, Acos, Atan, Tanh,
               Erf, Sigmoid, Gelu>(opcode);
}

Loop find(Opcode opcode, DType result, DType operand) {
  if (opcode == Cast) {
    if (Loop found = casts_of<int32_t, uint8_t, int8_t, bool>(result, operand)) return found;
#if HWY_TARGET <= HWY_AVX2 || HWY_TARGET_IS_NEON  // elsewhere Highway loses infinities and NaN
    if (Loop found = casts_of<float, hwy::float16_t>(result, operand)) return found;
#endif
    return casts_of<float, int32_t, uint16_t, int16_t, uint8_t, int8_t, bool, hwy::bfloat16_t>(
        result, operand);
  }
  if (opcode == Select) return size_of(result) == 4 ? loop<Select, float, float, 3> : nullptr;
  if (operand == DType::F32) return find_for_floats(opcode);
  if (opcode == Tanh && operand == DType::F64) return tanh_of_doubles;
  if (operand != DType::I32) return nullptr;
  if (Loop found = among<int32_t, int32_t, 2, Add, Sub, Mul>(opcode)) return found;
  return find_arithmetic<int32_t>(opcode);
}

const LoopKernels* kernels() {
  static constexpr LoopKernels kKernels = {find, chain, copy_plane};
  return &kKernels;
}

}  // namespace
}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sanderling::cpu {
const LoopKernels& loop_kernels() { return *SANDERLING_BEST(kernels)(); }
}  // namespace sanderling::cpu
#endif
