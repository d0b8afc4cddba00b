#include "providers/cpu/simd/extremes.h"

#include <algorithm>
#include <bit>

#include "graph/program.h"
#include "providers/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/extremes.cc"
#include <hwy/foreach_target.h>
// These are compiled again for each target.
#include "providers/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {
namespace {

using enum Opcode;

template <class T>
using Tag = hn::Repartition<T, decltype(kF32)>;

template <Opcode kOpcode, class V>
HWY_INLINE V compute(V a, [[maybe_unused]] V b) {
  const hn::DFromV<V> d;
  if constexpr (kOpcode == Abs) {
    return hn::Abs(a);
  } else if constexpr (kOpcode == Sign) {
    const V unit = hn::IfThenZeroElse(a == hn::Zero(d), hn::CopySignToAbs(hn::Set(d, 1), a));
    return hn::IfThenElse(hn::IsNaN(a), a, unit);
  } else if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::IfThenElse(hn::Or(kOpcode == Min ? a < b : a > b, hn::IsNaN(a)), a, b);
  } else {
    return kOpcode == Min ? hn::Min(a, b) : hn::Max(a, b);
  }
}

template <Opcode kOpcode, class T>
void loop(Stream a, Stream b, const Stream& /*c*/, std::byte* result, int64_t count) {
  constexpr Tag<T> kTag;
  for (int64_t i = 0; i < count; i += hn::MaxLanes(kTag)) {
    hn::StoreU(compute<kOpcode>(hn::LoadU(kTag, a.at<T>(i)), hn::LoadU(kTag, b.at<T>(i))), kTag,
               reinterpret_cast<T*>(result) + i);
  }
}

template <class V>
HWY_INLINE auto are_nan(V x) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>)
    return hn::IsNaN(x);
  else
    return hn::MaskFalse(hn::DFromV<V>());
}

/// What lies past the end repeats the first element.
template <class T>
HWY_INLINE auto part_of(const T* row, int64_t length, int64_t i) {
  constexpr Tag<T> kTag;
  return i + int64_t{hn::MaxLanes(kTag)} <= length
             ? hn::LoadU(kTag, row + i)
             : hn::LoadNOr(hn::Set(kTag, row[0]), kTag, row + i, length - i);
}

template <Opcode kOpcode, class T>
HWY_INLINE T extreme_of(const T* row, int64_t length) {
  constexpr Tag<T> kTag;
  auto best = part_of(row, length, 0);
  auto nans = are_nan(best);
  for (int64_t i = hn::MaxLanes(kTag); i < length; i += hn::MaxLanes(kTag)) {
    const auto x = part_of(row, length, i);
    best = kOpcode == Min ? hn::Min(best, x) : hn::Max(best, x);
    nans = hn::Or(nans, are_nan(x));
  }
  if (!hn::AllFalse(kTag, nans)) return std::numeric_limits<T>::quiet_NaN();
  return kOpcode == Min ? hn::ReduceMin(kTag, best) : hn::ReduceMax(kTag, best);
}

template <Opcode kOpcode, class T>
void row_extreme(const std::byte* row, int64_t length, std::byte* extreme) {
  *reinterpret_cast<T*>(extreme) = extreme_of<kOpcode>(reinterpret_cast<const T*>(row), length);
}

template <Opcode kOpcode, class T>
int64_t row_position(const std::byte* bytes, int64_t length) {
  constexpr Tag<T> kTag;
  constexpr int64_t kWidth = hn::MaxLanes(kTag), kAtOnce = 64;
  const T* row = reinterpret_cast<const T*>(bytes);
  const auto wanted = hn::Set(kTag, extreme_of<kOpcode>(row, length));
  // A branch for each vector would be mispredicted in each row.
  for (int64_t first = 0;; first += kAtOnce) {
    uint64_t matches = 0;
    for (int64_t i = first; i < std::min(length, first + kAtOnce); i += kWidth) {
      const auto x = part_of(row, length, i);
      matches |= hn::BitsFromMask(kTag, hn::Or(x == wanted, are_nan(x))) << (i - first);
    }
    if (matches != 0) return first + std::countr_zero(matches);
  }
}

/// `pick<opcode, T>()` for Min or Max and one of the types.
template <class Function, class... Types, class Pick>
Function among(Opcode opcode, DType type, Pick pick) {
  Function found = nullptr;
  if constexpr (!HWY_ARCH_WASM) {
    const auto offer = [&]<class T>(T) {
      if (type == dtype_of<T>() && opcode == Min) found = pick.template operator()<Min, T>();
      if (type == dtype_of<T>() && opcode == Max) found = pick.template operator()<Max, T>();
    };
    (offer(Types()), ...);
  }
  return found;
}

Loop find_loop(Opcode opcode, DType type) {
  if constexpr (!HWY_ARCH_WASM) {
    if (opcode == Sign && type == DType::F64) return loop<Sign, double>;
    if (opcode == Abs && type == DType::I64) return loop<Abs, int64_t>;
  }
  return among<Loop, double, int64_t>(opcode, type,
                                      []<Opcode kOpcode, class T> { return loop<kOpcode, T>; });
}

RowExtreme find_extreme(Opcode opcode, DType type) {
  return among<RowExtreme, float, double, int32_t, int64_t>(
      opcode, type, []<Opcode kOpcode, class T> { return row_extreme<kOpcode, T>; });
}

RowPosition find_position(Opcode opcode, DType type) {
  return among<RowPosition, float, double, int32_t, int64_t>(
      opcode, type, []<Opcode kOpcode, class T> { return row_position<kOpcode, T>; });
}

const ExtremeKernels* kernels() {
  static constexpr ExtremeKernels kKernels = {find_loop, find_extreme, find_position};
  return &kKernels;
}

}  // namespace
}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sanderling::cpu {
const ExtremeKernels& extreme_kernels() { return *SANDERLING_BEST(kernels)(); }
}  // namespace sanderling::cpu
#endif
