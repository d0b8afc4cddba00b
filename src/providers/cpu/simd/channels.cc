#include "providers/cpu/simd/channels.h"

#define SANDERLING_WANTS_BYTE_DOT_PRODUCTS
#include "providers/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/channels.cc"
#include <hwy/foreach_target.h>
// These are compiled again for each target.
#include "providers/cpu/simd/bytes-inl.h"
#include "providers/cpu/simd/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {
namespace {

enum class Taps : uint8_t { Weighted, Summed, Largest };

template <Taps kTaps, int kVectors, bool kRagged>
HWY_INLINE void fold_columns(const Tile& tile, int64_t first) {
  const int64_t count = kRagged ? tile.columns - first : kLanes;
  Floats sums[kTileRows][kVectors];
  SANDERLING_UNROLLED(row, kTileRows) {
    SANDERLING_UNROLLED(v, kVectors) sums[row][v] = splat(kTaps == Taps::Largest ? -kInfinity : 0);
  }
  for (int64_t segment = 0; segment < tile.segments; ++segment) {
    [[maybe_unused]] Floats weights[kVectors];
    if constexpr (kTaps == Taps::Weighted) {
      const float* b = reinterpret_cast<const float*>(tile.b) + segment * tile.b_stride + first;
      SANDERLING_UNROLLED(v, kVectors) weights[v] = load(b + v * kLanes, count);
    }
    SANDERLING_UNROLLED(row, kTileRows) {
      const float* a = segment_row<float>(tile, segment, row) + first;
      SANDERLING_UNROLLED(v, kVectors) {
        const Floats x = load(a + v * kLanes, count);
        Floats& sum = sums[row][v];
        if constexpr (kTaps == Taps::Weighted) sum = multiply_add(x, weights[v], sum);
        if constexpr (kTaps == Taps::Summed) sum += x;
        if constexpr (kTaps == Taps::Largest) sum = maximum(sum, x);
      }
    }
  }
  finish(sums, tile, first);
}

template <Taps kTaps>
void fold(const Tile& tile) {
  int64_t i = 0;
  if constexpr (kTaps == Taps::Weighted || !HWY_ARCH_WASM) {  // as pools are not worth the download
    for (; i + 2 * kLanes <= tile.columns; i += 2 * kLanes) fold_columns<kTaps, 2, false>(tile, i);
  }
  for (; i < tile.columns; i += kLanes) fold_columns<kTaps, 1, true>(tile, i);
}

constexpr hn::Rebind<uint8_t, decltype(kI16)> kHalfOfBytes;

#if HWY_TARGET <= HWY_AVX3 && HWY_ARCH_X86
HWY_INLINE  // Elsewhere it takes many instructions.
#else
HWY_NOINLINE
#endif
    hn::Vec<decltype(kHalfOfBytes)> load_few(const uint8_t* from, int64_t count) {
  return hn::LoadN(kHalfOfBytes, from, count);
}

/// A word holds two channels, and is multiplied once with the weight of each.
template <bool kFlips, bool kRagged>
HWY_INLINE void depthwise_byte_columns(const Tile& tile, int64_t first) {
  Ints sums[kTileRows][2];
  SANDERLING_UNROLLED(row, kTileRows) sums[row][0] = sums[row][1] = hn::Zero(kI32);
  for (int64_t segment = 0; segment < tile.segments; ++segment) {
    const auto* b = reinterpret_cast<const int16_t*>(tile.b) + segment * tile.b_stride + first;
    const Ints both = hn::BitCast(kI32, hn::LoadU(kI16, b));
    const Ints even = both & hn::Set(kI32, UINT16_MAX), weights[] = {even, both ^ even};
    SANDERLING_UNROLLED(row, kTileRows) {
      const auto* a =
          reinterpret_cast<const uint8_t*>(tile.a[segment * tile.a_stride + row]) + first;
      auto x = kRagged ? load_few(a, tile.columns - first) : hn::LoadU(kHalfOfBytes, a);
      if (kFlips) x ^= hn::Set(kHalfOfBytes, kSignFlip);
      const Ints words = hn::BitCast(kI32, hn::PromoteTo(kI16, x));
      SANDERLING_UNROLLED(i, 2) sums[row][i] = add_pair_products(words, weights[i], sums[row][i]);
    }
  }
  int32_t* c = reinterpret_cast<int32_t*>(tile.c) + first;
  const int64_t stride = tile.c_stride;
  SANDERLING_UNROLLED(row, kTileRows) {
    const auto& [even, odd] = sums[row];
    hn::StoreU(hn::InterleaveWholeLower(kI32, even, odd), kI32, c + row * stride);
    hn::StoreU(hn::InterleaveWholeUpper(kI32, even, odd), kI32, c + row * stride + kLanes);
  }
}

void depthwise_bytes(const Tile& tile, uint8_t flip) {
  int64_t i = 0;
  for (; i + 2 * kLanes <= tile.columns; i += 2 * kLanes) {
    flip ? depthwise_byte_columns<true, false>(tile, i)
         : depthwise_byte_columns<false, false>(tile, i);
  }
  if (i == tile.columns) return;
  flip ? depthwise_byte_columns<true, true>(tile, i) : depthwise_byte_columns<false, true>(tile, i);
}

void pool_max_bytes(const Tile& tile, uint8_t flip) {
  const auto flips = hn::Set(kU8, flip);
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t first = 0; first < tile.columns; first += 4 * kLanes) {
      const int64_t count = tile.columns - first;
      auto largest = hn::Zero(kU8);
      for (int64_t segment = 0; segment < tile.segments; ++segment) {
        const auto x = hn::LoadN(kU8, segment_row<uint8_t>(tile, segment, row) + first, count);
        largest = hn::Max(largest, x ^ flips);
      }
      auto* c = reinterpret_cast<uint8_t*>(tile.c) + row * tile.c_stride;
      hn::StoreN(largest ^ flips, kU8, c + first, count);
    }
  }
}

constexpr ChannelKernels kKernels = {.depthwise = fold<Taps::Weighted>,
                                     .pool_max = fold<Taps::Largest>,
                                     .pool_sum = fold<Taps::Summed>,
                                     .depthwise_bytes = depthwise_bytes,
                                     .pool_max_bytes = pool_max_bytes};

const ChannelKernels* kernels() { return &kKernels; }

}  // namespace
}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sanderling::cpu {
const ChannelKernels& channel_kernels() { return *SANDERLING_BEST(kernels)(); }
}  // namespace sanderling::cpu
#endif
