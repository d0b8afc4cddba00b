#include "providers/cpu/simd/rounded.h"

#include <algorithm>

#include "providers/cpu/simd/amx.h"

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
void multiply(const BlockPanel& panel, const Strip* rows, int64_t count, int64_t strips,
              float* result, int64_t stride) {
  for (; count > 0; count -= kRows, rows += kRows * strips, result += kRows * stride) {
    int64_t i = 0;
    for (; i + kVectors * kLanes <= panel.width; i += kVectors * kLanes) {
      multiply_columns<kBits, kRows, kVectors>(panel, i, rows, strips, result, stride);
    }
    for (; i < panel.width; i += kLanes) {
      multiply_columns<kBits, kRows, 1>(panel, i, rows, strips, result, stride);
    }
  }
}

#if SANDERLING_AMX && HWY_TARGET == HWY_AVX3_DL
/// Some strips of a vector of columns. Their codes are signed bytes, around the middle one.
struct Unpacked {
  static constexpr int64_t kMostStrips = 32;  // which stay in the L1 cache

  Ints codes[kMostStrips][kSteps];
  Floats scales[kMostStrips], shifts[kMostStrips];
  int64_t strips;
};

template <int kBits>
void unpack(const BlockPanel& panel, int64_t first_strip, int64_t column, Unpacked& to) {
  constexpr int64_t kWords = Strip::kLength * kBits / 32;
  constexpr uint8_t kMiddle = 1 << (kBits - 1);
  for (int64_t i = 0; i < to.strips; ++i) {
    const int64_t word = (first_strip + i) * kWords;
    const uint32_t* words = panel.words + word * panel.width + column;
    SANDERLING_UNROLLED(step, kSteps) {
      const auto bytes = hn::BitCast(kU8, digits_of<kBits>(words, panel.width, step, 0));
      to.codes[i][step] = hn::BitCast(kI32, bytes - hn::Set(kU8, kMiddle));
    }
    const int64_t at = word / panel.block_words * panel.width + column;
    to.scales[i] = load(panel.scales + at);
    if (panel.zeros) to.shifts[i] = splat(kMiddle) - load(panel.zeros + at);
  }
}

/// Each strip has its own scales, so its sums must leave the matrix unit. Vectors scale them a few
/// strips later, when they have arrived. Two sets of registers take turns.
template <bool kShifts>
void add_strips(const Unpacked& weights, const Strip* rows, bool is_first, float* result,
                int64_t stride) {
  constexpr int64_t kLag = 2, kRing = 2 * kLag;
  Ints sums[kRing][amx::kSide];
  Floats totals[amx::kSide];
  HWY_UNROLL(16) for (int row = 0; row < amx::kSide; ++row) {
    totals[row] = is_first ? splat(0) : load(result + row * stride);
  }
  const auto start = [&]<int kSums>(int64_t i) HWY_ATTR {
    amx::clear<kSums>();
    amx::load<kSums + 2>(rows[i * amx::kSide].words, sizeof(Strip));
    amx::load<kSums + 4>(weights.codes[i], sizeof(Ints));
    amx::add_product<kSums, kSums + 2, kSums + 4, true>();
  };
  const int64_t strips = weights.strips;
  for (int64_t i = 0; i <= strips + kLag; ++i) {
    if (i < strips) i % 2 ? start.template operator()<1>(i) : start.template operator()<0>(i);
    if (i > 0 && i <= strips) {
      Ints* to = sums[(i - 1) % kRing];
      i % 2 ? amx::store<0>(to, sizeof(Ints)) : amx::store<1>(to, sizeof(Ints));
    }
    const int64_t ready = i - 1 - kLag;
    if (ready < 0) continue;
    const Floats scale = weights.scales[ready];
    HWY_UNROLL(16) for (int row = 0; row < amx::kSide; ++row) {
      const Strip& strip = rows[ready * amx::kSide + row];
      Floats sum = hn::ConvertTo(kF32, sums[ready % kRing][row]);
      if constexpr (kShifts) sum = multiply_add(weights.shifts[ready], splat(strip.sum), sum);
      totals[row] = multiply_add(sum, scale * splat(strip.scale), totals[row]);
    }
  }
  HWY_UNROLL(16) for (int row = 0; row < amx::kSide; ++row) {
    store(totals[row], result + row * stride);
  }
}

template <int kBits>
void multiply_by_amx(const BlockPanel& panel, const Strip* rows, int64_t count, int64_t strips,
                     float* result, int64_t stride) {
  constexpr amx::Registers::Shape kSums = {amx::kSide, amx::kSide};
  constexpr amx::Registers::Shape kLeft = {amx::kSide, kSteps}, kRight = {kSteps, amx::kSide};
  const amx::Registers registers({kSums, kSums, kLeft, kLeft, kRight, kRight});
  Unpacked weights;
  for (int64_t first = 0; first < strips; first += Unpacked::kMostStrips) {
    weights.strips = std::min(Unpacked::kMostStrips, strips - first);
    for (int64_t column = 0; column < panel.width; column += kLanes) {
      unpack<kBits>(panel, first, column, weights);
      for (int64_t row = 0; row < count; row += amx::kSide) {
        (panel.zeros ? add_strips<true>
                     : add_strips<false>)(weights, rows + row * strips + first * amx::kSide,
                                          first == 0, result + row * stride + column, stride);
      }
    }
  }
}
#endif

template <int kBits>
std::span<const RoundedKernels::Product> products_of() {
#if SANDERLING_AMX && HWY_TARGET == HWY_AVX3_DL
  static constexpr RoundedKernels::Product kWithAmx[] = {{amx::kSide, multiply_by_amx<kBits>},
                                                         {kTileRows, multiply<kBits, kTileRows>},
                                                         {1, multiply<kBits, 1>}};
  if (amx::is_usable()) return kWithAmx;
#endif
  static constexpr RoundedKernels::Product kProducts[] = {{kTileRows, multiply<kBits, kTileRows>},
                                                          {1, multiply<kBits, 1>}};
  return kProducts;
}

std::span<const RoundedKernels::Product> products(int bits) {
  if (bits == 4) return products_of<4>();
#if !HWY_ARCH_WASM  // where they are too rare to be worth their download
  if (bits == 2) return products_of<2>();
  if (bits == 8) return products_of<8>();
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
