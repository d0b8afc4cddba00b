#include "providers/cpu/simd/rounded.h"

#include <algorithm>

#include "providers/cpu/simd/tiles.h"

#define SANDERLING_WANTS_BYTE_DOT_PRODUCTS
#include "providers/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/rounded.cc"
#include <hwy/foreach_target.h>
// These are compiled again for each target.
#include "providers/cpu/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {
namespace {

constexpr int kSteps = Strip::kLength / 4;  // each takes a byte of four weights in every column
// More would add to the download, and nothing to WebAssembly's speed.
constexpr int kVectors = HWY_ARCH_WASM ? 1 : HWY_REGISTERS / 8;
constexpr int64_t kReadAhead = 768;  // words

/// One mask takes the same field from each byte of a word. This is the element that meets the
/// byte at `place` among the results, when a byte has so many fields.
constexpr int element_at(int place, int fields) {
  const int step = place / 4;
  return step / fields * 4 * fields + place % 4 * fields + step % fields;
}

bool round_row(const float* row, int64_t length, int bits, Strip* to, int64_t stride) {
  constexpr int kParts = Strip::kLength / kLanes;
  constexpr hn::Full128<int8_t> kSixteen;
  int8_t order[16];
  for (int i = 0; i < 16; ++i) order[i] = static_cast<int8_t>(element_at(i, 8 / bits));

  for (int64_t first = 0; first < length; first += Strip::kLength, to += stride) {
    Floats x[kParts];
    Ints peaks = hn::Zero(kI32);  // as integers, among which NaN is greatest
    SANDERLING_UNROLLED(i, kParts) {
      const int64_t at = std::min(first + i * kLanes, length);
      x[i] = load(row + at, length - at);
      peaks = hn::Max(peaks, hn::BitCast(kI32, hn::Abs(x[i])));
    }
    const auto peak = hwy::BitCastScalar<float>(hn::ReduceMax(kI32, peaks));
    if (peak != 0 && !(peak >= 0x1p-60F && peak <= 0x1p60F)) return false;

    const Floats factor = splat(peak == 0 ? 0 : INT8_MAX / peak);
    int8_t bytes[Strip::kLength];
    Ints sums = hn::Zero(kI32);
    SANDERLING_UNROLLED(i, kParts) {
      const Ints levels = hn::NearestInt(x[i] * factor);
      sums += levels;
      hn::StoreU(hn::DemoteTo(LanesOf<int8_t>(), levels), LanesOf<int8_t>(), bytes + i * kLanes);
    }
    SANDERLING_UNROLLED(half, 2) {
      hn::StoreU(
          hn::TableLookupBytes(hn::LoadU(kSixteen, bytes + 16 * half), hn::LoadU(kSixteen, order)),
          kSixteen, reinterpret_cast<int8_t*>(to->words) + 16 * half);
    }
    to->scale = peak / INT8_MAX;
    to->sum = static_cast<float>(hn::ReduceSum(kI32, sums));
  }
  return true;
}

/// Without dot products of bytes, a strip is summed in 16 bits, which leaves room for codes of 4.
/// Those of 8 are then taken as two digits, as they are where no byte may be unsigned.
template <int kBits>
constexpr int kDigitBits = kBits == 8 && (!kByteDotProducts || kBothSigned) ? 4 : kBits;

template <int kBits>
HWY_INLINE Ints digits_of(const uint32_t* words, int64_t width, int step, int digit) {
  constexpr int kFields = 8 / kBits;
  constexpr LanesOf<uint32_t> kU32;
  const auto word = hn::LoadU(kU32, words + step / kFields * width);
  const int shift = step % kFields * kBits + digit * kDigitBits<kBits>;
  const auto mask = hn::Set(kU32, 0x01010101U * ((1U << kDigitBits<kBits>)-1));
  return hn::BitCast(kI32, (shift == 0 ? word : hn::ShiftRightSame(word, shift)) & mask);
}

/// Adds one strip of one digit to the totals. `words` and `in_block` are those of the first column.
template <int kBits, int kRows, int kColumns>
HWY_INLINE void add_strip(const BlockPanel& panel, const uint32_t* words, int64_t in_block,
                          int digit, const Strip* rows, Floats (&totals)[kRows][kColumns]) {
  Ints sums[kRows][kColumns];
  SANDERLING_UNROLLED(step, kSteps) {
    Ints codes[kColumns];
    SANDERLING_UNROLLED(v, kColumns) {
      codes[v] = digits_of<kBits>(words + v * kLanes, panel.width, step, digit);
    }
    SANDERLING_UNROLLED(row, kRows) {
      const Ints levels = hn::Set(kI32, rows[row].words[step]);
      SANDERLING_UNROLLED(v, kColumns) {
        sums[row][v] = add_small_products(codes[v], levels, step ? sums[row][v] : hn::Zero(kI32));
        keep_in_order(sums[row][v]);
      }
    }
  }
  const bool is_highest = (digit + 1) * kDigitBits<kBits> == kBits;
  const auto place_value = static_cast<float>(1 << digit * kDigitBits<kBits>);
  SANDERLING_UNROLLED(v, kColumns) {
    const int64_t at = in_block + v * kLanes;
    const Floats scale = load(panel.scales + at) * splat(place_value);
    const Floats zero = panel.zeros ? load(panel.zeros + at) : splat(1 << (kBits - 1));
    const Floats shift = zero * splat(-1 / place_value);
    SANDERLING_UNROLLED(row, kRows) {
      Floats sum = hn::ConvertTo(kF32, total_of_small_products(sums[row][v]));
      if (is_highest) sum = multiply_add(shift, splat(rows[row].sum), sum);
      totals[row][v] = multiply_add(sum, scale * splat(rows[row].scale), totals[row][v]);
    }
  }
}

template <int kBits, int kRows, int kColumns>
HWY_NOINLINE void multiply_columns(const BlockPanel& given, int64_t first, const Strip* rows,
                                   int64_t strips, float* result, int64_t stride) {
  constexpr int64_t kWords = Strip::kLength * kBits / 32;
  const BlockPanel panel = given;  // a copy, which no store can change
  const uint32_t* words = panel.words + first;
  Floats totals[kRows][kColumns];
  SANDERLING_UNROLLED(row, kRows) SANDERLING_UNROLLED(v, kColumns) totals[row][v] = splat(0);
  int64_t in_block = first;
  int64_t words_left = panel.block_words;
  for (const Strip* end = rows + strips * kRows; rows < end; rows += kRows) {
    SANDERLING_UNROLLED(word, kWords) {
      for (int64_t i = 0; i < kColumns * kLanes; i += 16) {
        __builtin_prefetch(words + word * panel.width + i + kReadAhead);
      }
    }
    __builtin_prefetch(panel.scales + in_block + kReadAhead / kWords);
    SANDERLING_UNROLLED(digit, kBits / kDigitBits<kBits>) {
      add_strip<kBits>(panel, words, in_block, digit, rows, totals);
    }
    words += kWords * panel.width;
    if ((words_left -= kWords) > 0) continue;
    words_left = panel.block_words;
    in_block += panel.width;
  }
  SANDERLING_UNROLLED(row, kRows) {
    SANDERLING_UNROLLED(v, kColumns) {
      store(totals[row][v], result + row * stride + first + v * kLanes);
    }
  }
}

template <int kBits, int kRows>
void multiply(const BlockPanel& panel, const Strip* rows, int64_t strips, float* result,
              int64_t stride) {
  int64_t i = 0;
  for (; i + kVectors * kLanes <= panel.width; i += kVectors * kLanes) {
    multiply_columns<kBits, kRows, kVectors>(panel, i, rows, strips, result, stride);
  }
  for (; i < panel.width; i += kLanes) {
    multiply_columns<kBits, kRows, 1>(panel, i, rows, strips, result, stride);
  }
}

RoundedKernels::Products products(int bits) {
  if (bits == 4) return {multiply<4, 1>, multiply<4, kTileRows>};
#if !HWY_ARCH_WASM  // where they are too rare to be worth their download
  if (bits == 2) return {multiply<2, 1>, multiply<2, kTileRows>};
  if (bits == 8) return {multiply<8, 1>, multiply<8, kTileRows>};
#endif
  return {};
}

const RoundedKernels* kernels() {
  static constexpr RoundedKernels kKernels = {round_row, products};
  return &kKernels;
}

}  // namespace
}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sanderling::cpu {
const RoundedKernels& rounded_kernels() { return *SANDERLING_BEST(kernels)(); }
}  // namespace sanderling::cpu
#endif
