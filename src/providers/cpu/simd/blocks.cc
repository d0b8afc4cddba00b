#include "providers/cpu/simd/blocks.h"

#include <cmath>

#include "providers/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/blocks.cc"
#include <hwy/foreach_target.h>
// These are compiled again for each target.
#include "providers/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {
namespace {

constexpr LanesOf<uint32_t> kU32;
using Words = hn::Vec<LanesOf<uint32_t>>;
constexpr int kMostVectors = HWY_REGISTERS / 8;
constexpr int64_t kReadAhead = 512;  // words

HWY_INLINE Floats to_floats(Words x) { return hn::ConvertTo(kF32, hn::BitCast(kI32, x)); }

HWY_INLINE Floats zero_points(const BlockPanel& panel, int64_t at) {
  return panel.zeros ? load(panel.zeros + at) : splat(static_cast<float>(1 << (panel.bits - 1)));
}

void dequantize(const BlockPanel& panel, int64_t first_word, int64_t words, float* to) {
  const int64_t width = panel.width;
  const int bits = panel.bits;
  const Words mask = hn::Set(kU32, (1U << bits) - 1);
  for (int64_t word = first_word; word < first_word + words; ++word, to += 32 / bits * width) {
    for (int64_t i = 0; i < width; i += kLanes) {
      const int64_t in_block = word / panel.block_words * width + i;
      const Floats scale = load(panel.scales + in_block);
      const Floats zero = zero_points(panel, in_block);
      Words rest = hn::LoadU(kU32, panel.words + word * width + i);
      for (int field = 0; field < 32 / bits; ++field, rest = hn::ShiftRightSame(rest, bits)) {
        store((to_floats(rest & mask) - zero) * scale, to + field * width + i);
      }
    }
  }
}

// A field is masked where it lies, which multiplies it by a power of two, and the row is divided by
// that beforehand. Only the highest is shifted, as it would reach the sign.
//
// The zero point is taken off once for each block, times the block's sum. An outlier would leave
// its rounding errors in that difference even where its weight is zero, so such a block's sum is
// marked as NaN, and its codes each lose the zero point.

/// Whether a few elements dwarf all the others.
bool has_outlier(const float* x, int64_t length) {
  constexpr float kLeastShare = 1.F / 256;
  Floats peaks = splat(0);
  for (int64_t i = 0; i < length; i += kLanes) peaks = hn::Max(peaks, hn::Abs(load(x + i)));
  const Floats least = hn::MaxOfLanes(kF32, peaks) * splat(kLeastShare);
  size_t ordinary = 0;
  for (int64_t i = 0; i < length; i += kLanes) {
    ordinary += hn::CountTrue(kF32, hn::Abs(load(x + i)) >= least);
  }
  return 4 * static_cast<int64_t>(ordinary) < length;
}

void prepare_row(const BlockPanel& form, float* row, float* sums) {
  constexpr int kPeriod = 16;  // of the divisors; a block is a multiple of it
  HWY_ALIGN float factors[kPeriod];
  for (int i = 0; i < kPeriod; ++i) {
    const int shift = i * form.bits % 32;
    factors[i] = shift + form.bits == 32 ? 1 : 1 / static_cast<float>(1U << shift);
  }
  const int64_t length = form.block_words * 32 / form.bits;
  for (int64_t block = 0; block < form.blocks; ++block, row += length) {
    Floats sum = splat(has_outlier(row, length) ? NAN : 0);
    for (int64_t i = 0; i < length; i += kLanes) {
      sum += load(row + i);
      store(load(row + i) * load(factors + i % kPeriod), row + i);
    }
    sums[block] = hn::ReduceSum(kF32, sum);
  }
}

template <int kBits>
HWY_INLINE Floats field_of(Words word, int field) {
  if (field + 1 == 32 / kBits) return to_floats(hn::ShiftRight<32 - kBits>(word));
  return to_floats(word & hn::Set(kU32, ((1U << kBits) - 1) << (field * kBits)));
}

/// One block of a vector of columns, with the zero point taken off each code.
HWY_NOINLINE Floats multiply_centered(const BlockPanel& panel, const uint32_t* words,
                                      const float* row, int64_t in_block) {
  const Floats zero = zero_points(panel, in_block);
  const Words mask = hn::Set(kU32, (1U << panel.bits) - 1);
  Floats sum = splat(0);
  for (int64_t word = 0; word < panel.block_words; ++word, words += panel.width) {
    for (int shift = 0; shift < 32; shift += panel.bits, ++row) {
      const float element =
          shift + panel.bits == 32 ? *row : *row * static_cast<float>(1U << shift);
      const Words code = hn::ShiftRightSame(hn::LoadU(kU32, words), shift) & mask;
      sum = multiply_add(to_floats(code) - zero, splat(element), sum);
    }
  }
  return sum * load(panel.scales + in_block);
}

template <int kBits, int kVectors>
HWY_INLINE void multiply_columns(const BlockPanel& panel, const float* row, const float* sums,
                                 int64_t first, int64_t columns, float* result) {
  const uint32_t* words = panel.words + first;
  Floats totals[kVectors];
  SANDERLING_UNROLLED(v, kVectors) totals[v] = splat(0);
  for (int64_t block = 0; block < panel.blocks; ++block) {
    const int64_t in_block = block * panel.width + first;
    if (HWY_UNLIKELY(!std::isfinite(sums[block]))) {
      SANDERLING_UNROLLED(v, kVectors) {
        totals[v] += multiply_centered(panel, words + v * kLanes, row, in_block + v * kLanes);
      }
      words += panel.block_words * panel.width;
      row += panel.block_words * 32 / kBits;
      continue;
    }
    Floats chains[2][kVectors];  // two hide the latency of an addition
    SANDERLING_UNROLLED(v, kVectors) {
      chains[0][v] = zero_points(panel, in_block + v * kLanes) * splat(-sums[block]);
      chains[1][v] = splat(0);
      __builtin_prefetch(panel.scales + in_block + v * kLanes + kReadAhead / 2);
    }
    for (int64_t word = 0; word < panel.block_words; ++word) {
      Words codes[kVectors];
      SANDERLING_UNROLLED(v, kVectors) {
        if (v * kLanes % 16 == 0) __builtin_prefetch(words + v * kLanes + kReadAhead);
        codes[v] = hn::LoadU(kU32, words + v * kLanes);
      }
      HWY_UNROLL(16)
      for (int field = 0; field < 32 / kBits; ++field) {
        SANDERLING_UNROLLED(v, kVectors) {
          Floats& chain = chains[field % 2][v];
          chain = multiply_add(field_of<kBits>(codes[v], field), splat(row[field]), chain);
        }
      }
      words += panel.width;
      row += 32 / kBits;
    }
    SANDERLING_UNROLLED(v, kVectors) {
      const Floats scale = load(panel.scales + in_block + v * kLanes);
      totals[v] = multiply_add(chains[0][v] + chains[1][v], scale, totals[v]);
    }
  }
  SANDERLING_UNROLLED(v, kVectors) {
    store(totals[v], result + first + v * kLanes, columns - first - v * kLanes);
  }
}

template <int kBits>
void multiply_row_of(const BlockPanel& panel, const float* row, const float* sums, int64_t columns,
                     float* result) {
  int64_t i = 0;
  for (; i + kMostVectors * kLanes <= panel.width; i += kMostVectors * kLanes) {
    multiply_columns<kBits, kMostVectors>(panel, row, sums, i, columns, result);
  }
  for (; i < panel.width; i += kLanes)
    multiply_columns<kBits, 1>(panel, row, sums, i, columns, result);
}

void multiply_row(const BlockPanel& panel, const float* row, const float* sums, int64_t columns,
                  float* result) {
  if (panel.bits == 2) multiply_row_of<2>(panel, row, sums, columns, result);
  if (panel.bits == 4) multiply_row_of<4>(panel, row, sums, columns, result);
  if (panel.bits == 8) multiply_row_of<8>(panel, row, sums, columns, result);
}

const BlockKernels* kernels() {
  static constexpr BlockKernels kKernels = {dequantize, prepare_row, multiply_row};
  return &kKernels;
}

}  // namespace
}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sanderling::cpu {
const BlockKernels& block_kernels() { return *SANDERLING_BEST(kernels)(); }
}  // namespace sanderling::cpu
#endif
