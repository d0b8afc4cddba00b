#include "providers/cpu/simd/rescale.h"

#include <algorithm>

#define SANDERLING_WANTS_BYTE_DOT_PRODUCTS  // for the shuffles of bytes that come with them
#include "providers/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/rescale.cc"
#include <hwy/foreach_target.h>
// These are compiled again for each target.
#include "providers/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {
namespace {

constexpr LanesOf<uint8_t> kBytes;
/// So many rows stay in the L1 cache, whatever their stride, while their columns are gone through.
constexpr int64_t kRowsAtOnce = 12;

enum class Ending : uint8_t { Reals, Bytes, BytesWithResidual };

HWY_INLINE auto joined_bytes(const Floats (&x)[1]) { return low_bytes(x[0]); }

HWY_INLINE auto joined_bytes(const Floats (&x)[2]) {
  constexpr hn::Repartition<uint16_t, decltype(kF32)> kShorts;
  return hn::TruncateTo(
      hn::Rebind<uint8_t, decltype(kShorts)>(),
      hn::ConcatEven(kShorts, hn::BitCast(kShorts, x[1]), hn::BitCast(kShorts, x[0])));
}

/// A single vector may be only partly there.
template <Ending kEnding, int kVectors>
HWY_INLINE void rescale_columns(const Rescaling& how, const Plane& sums, const Plane& result,
                                int64_t first_row, int64_t end_row, int64_t first, int64_t end) {
  // Copies, which no store can change.
  const Plane from = sums, to = result;
  const bool rounds = how.levels.has_value();
  const Levels levels = how.levels.value_or(Levels());
  const Rescaling::Residual residual = how.residual.value_or(Rescaling::Residual());
  const Levels& last = kEnding == Ending::Bytes ? levels : residual.levels;
  const int64_t count = kVectors == 1 ? end - first : kLanes;

  Floats scale[kVectors], bias[kVectors];
  Ints offset[kVectors];
  SANDERLING_UNROLLED(v, kVectors) {
    const int64_t i = first + v * kLanes;
    const auto read = [&](const Rescaling::Factors& factors) HWY_ATTR {
      const Floats x = factors.stride == 0 ? splat(*factors.data) : load(factors.data + i, count);
      return x * splat(levels.scale);
    };
    scale[v] = read(how.scale);
    bias[v] = read(how.bias);
    offset[v] = how.integer_bias ? hn::LoadN(kI32, how.integer_bias + i, count) : hn::Zero(kI32);
    if (how.column_sums)
      offset[v] -= hn::Set(kI32, how.zero) * hn::LoadU(kI32, how.column_sums + i);
  }

  for (int64_t row = first_row; row < end_row; ++row) {
    Floats x[kVectors];
    SANDERLING_UNROLLED(v, kVectors) {
      const Ints sum =
          hn::LoadU(kI32, reinterpret_cast<const int32_t*>(from.at(row, first)) + v * kLanes);
      x[v] = multiply_add(hn::ConvertTo(kF32, sum + offset[v]), scale[v], bias[v]);
      if constexpr (kEnding == Ending::BytesWithResidual) {
        if (rounds) x[v] = raised(x[v], levels.low, levels.high) - splat(kRounder - levels.zero);
        const auto* at =
            reinterpret_cast<const uint8_t*>(residual.bytes.at(row, first)) + v * kLanes;
        const auto bytes = count >= kLanes ? hn::LoadU(kBytes, at) : hn::LoadN(kBytes, at, count);
        const Floats other =
            hn::ConvertTo(kF32, hn::PromoteTo(kI32, bytes) ^ hn::Set(kI32, residual.flip));
        x[v] = multiply_add(x[v], splat(residual.own),
                            multiply_add(other, splat(residual.other), splat(residual.constant)));
        x[v] *= splat(residual.levels.scale);
      }
      if constexpr (kEnding == Ending::Reals) {
        store(x[v], reinterpret_cast<float*>(to.at(row, first)) + v * kLanes, count);
      } else {
        x[v] = raised(x[v], last.low, last.high);
      }
    }
    if constexpr (kEnding != Ending::Reals) {
      const hn::DFromV<decltype(joined_bytes(x))> tag;
      const auto bytes =
          joined_bytes(x) + hn::Set(tag, static_cast<uint8_t>(static_cast<int>(last.zero)));
      auto* at = reinterpret_cast<uint8_t*>(to.at(row, first));
      count >= kLanes ? hn::StoreU(bytes, tag, at) : hn::StoreN(bytes, tag, at, count);
    }
  }
}

template <Ending kEnding>
void rescale_rows(const Rescaling& how, const Plane& sums, const Plane& result, int64_t first_row,
                  int64_t end_row, int64_t columns) {
  int64_t i = 0;
  for (; i + 2 * kLanes <= columns; i += 2 * kLanes) {
    rescale_columns<kEnding, 2>(how, sums, result, first_row, end_row, i, columns);
  }
  for (; i < columns; i += kLanes) {
    rescale_columns<kEnding, 1>(how, sums, result, first_row, end_row, i, columns);
  }
}

void rescale(const Rescaling& how, const Plane& sums, const Plane& result, int64_t rows,
             int64_t columns) {
  const auto run = how.residual ? rescale_rows<Ending::BytesWithResidual>
                   : how.levels ? rescale_rows<Ending::Bytes>
                                : rescale_rows<Ending::Reals>;
  for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
    run(how, sums, result, row, std::min(rows, row + kRowsAtOnce), columns);
  }
}

}  // namespace
}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sanderling::cpu {
Rescale rescale_kernel() { return SANDERLING_BEST(rescale); }
}  // namespace sanderling::cpu
#endif
