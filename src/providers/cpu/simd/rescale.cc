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

template <Ending kEnding>
void rescale_rows(const Rescaling& how, const Plane& sums, const Plane& result, int64_t first_row,
                  int64_t end_row, int64_t columns) {
  // Copies, which no store can change.
  const Plane from = sums, to = result;
  const bool rounds = how.levels.has_value();
  const Levels levels = how.levels.value_or(Levels());
  const Rescaling::Residual residual = how.residual.value_or(Rescaling::Residual());

  for (int64_t i = 0; i < columns; i += kLanes) {
    const int64_t count = columns - i;
    const auto read = [&](const Rescaling::Factors& factors) HWY_ATTR {
      const Floats x = factors.stride == 0 ? splat(*factors.data) : load(factors.data + i, count);
      return x * splat(levels.scale);
    };
    const Floats scale = read(how.scale), bias = read(how.bias);
    Ints offset = hn::Zero(kI32);
    if (how.integer_bias) offset = hn::LoadN(kI32, how.integer_bias + i, count);
    if (how.column_sums) offset -= hn::Set(kI32, how.zero) * hn::LoadU(kI32, how.column_sums + i);

    for (int64_t row = first_row; row < end_row; ++row) {
      const Ints sum = hn::LoadU(kI32, reinterpret_cast<const int32_t*>(from.at(row, i))) + offset;
      Floats x = multiply_add(hn::ConvertTo(kF32, sum), scale, bias);
      if constexpr (kEnding == Ending::Reals) {
        store(x, reinterpret_cast<float*>(to.at(row, i)), count);
        continue;
      }
      if constexpr (kEnding == Ending::BytesWithResidual) {
        if (rounds) x = raised(x, levels.low, levels.high) - splat(kRounder - levels.zero);
        const auto* at = reinterpret_cast<const uint8_t*>(residual.bytes.at(row, i));
        const auto bytes = count >= kLanes ? hn::LoadU(kBytes, at) : hn::LoadN(kBytes, at, count);
        const Floats other =
            hn::ConvertTo(kF32, hn::PromoteTo(kI32, bytes) ^ hn::Set(kI32, residual.flip));
        x = multiply_add(x, splat(residual.own),
                         multiply_add(other, splat(residual.other), splat(residual.constant)));
        x *= splat(residual.levels.scale);
      }
      const Levels& last = kEnding == Ending::Bytes ? levels : residual.levels;
      const auto bytes = low_bytes(raised(x, last.low, last.high) + splat(last.zero));
      auto* at = reinterpret_cast<uint8_t*>(to.at(row, i));
      count >= kLanes ? hn::StoreU(bytes, kBytes, at) : hn::StoreN(bytes, kBytes, at, count);
    }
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
