#include "providers/cpu/simd/tiles.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#define SANDERLING_WANTS_BYTE_DOT_PRODUCTS
#include "providers/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/tiles.cc"
#include <hwy/foreach_target.h>
// These are compiled again for each target.
#include "providers/cpu/simd/bytes-inl.h"
#include "providers/cpu/simd/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {
namespace {

// Three quarters of the registers hold sums, and the rest hold operands.
#if HWY_ARCH_WASM
constexpr int kPanelVectors = 3;

/// The engine keeps a few of the processor's registers, of which x86 has 16 and Arm has 32. Only
/// x86 makes a NaN with its sign set.
int panel_vectors() {
  const volatile float infinity = kInfinity;
  return std::signbit(infinity - infinity) ? 2 : kPanelVectors;
}
#else
constexpr int kPanelVectors = HWY_REGISTERS * 3 / 4 / kTileRows;
int panel_vectors() { return kPanelVectors; }
#endif

constexpr int64_t kCacheLine = 64;
constexpr int64_t kReadAhead = 256;  // elements of b, on their way from the L2 cache to L1

/// Bytes are read as words wherever they lie.
template <class T>
HWY_INLINE T element_at(const std::byte* row, int64_t index) {
  T element;
  std::memcpy(&element, row + index * sizeof(T), sizeof(T));
  return element;
}

/// With more than one step at a time, the elements of a's rows must be neighbours.
template <class T, auto kAddProduct, int kRows, int kVectors, int kSteps>
HWY_NOINLINE void multiply_tile(const Tile& tile) {
  constexpr LanesOf<T> kTag;
  hn::Vec<LanesOf<T>> sums[kRows][kVectors];
  SANDERLING_UNROLLED(row, kRows) SANDERLING_UNROLLED(v, kVectors) sums[row][v] = hn::Zero(kTag);

  const T* b = reinterpret_cast<const T*>(tile.b);
  const std::byte* upcoming = tile.upcoming ? tile.upcoming : tile.b;
  const auto a_step = static_cast<ptrdiff_t>(kSteps > 1 ? kSteps * sizeof(T) : tile.a_step);
  for (int64_t segment = 0; segment < tile.segments; ++segment) {
    const std::byte* a[kRows];
    SANDERLING_UNROLLED(row, kRows) a[row] = tile.a[segment * tile.a_stride + row];
    const T* end = b + tile.depth * kVectors * kLanes;
    for (auto k = static_cast<ptrdiff_t>(tile.a_offset); b < end; k += a_step) {
      SANDERLING_UNROLLED(step, kSteps) {
        // The branch also keeps V8 from loading several steps' operands into registers at once.
        if (step > 0 && b == end) break;
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += kCacheLine;
        hn::Vec<LanesOf<T>> columns[kVectors];
        SANDERLING_UNROLLED(v, kVectors) {
          if (v * kLanes * 4 % kCacheLine == 0) __builtin_prefetch(b + v * kLanes + kReadAhead);
          columns[v] = hn::LoadU(kTag, b + v * kLanes);
        }
        SANDERLING_UNROLLED(row, kRows) {
          const auto factor = hn::Set(kTag, element_at<T>(a[row] + k, step));
          SANDERLING_UNROLLED(v, kVectors) {
            sums[row][v] = kAddProduct(factor, columns[v], sums[row][v]);
          }
        }
        b += kVectors * kLanes;
      }
    }
  }
  finish(sums, tile, 0);
}

/// Picks the code for the tile's size.
template <class T, auto kAddProduct, int kRows = kTileRows, int kVectors = kPanelVectors>
void multiply(const Tile& tile) {
  if constexpr (kVectors > 1 && kRows == kTileRows) {
    if (tile.b_stride < kVectors * kLanes)
      return multiply<T, kAddProduct, kRows, kVectors - 1>(tile);
  }
  if constexpr (HWY_ARCH_WASM && std::is_integral_v<T>) {
    // Each size would add to the download.
    if (tile.rows == kTileRows) return multiply_tile<T, kAddProduct, kTileRows, kVectors, 4>(tile);
    for (Tile row = tile; row.rows-- > 0; ++row.a, row.c += row.c_stride * sizeof(T)) {
      multiply_tile<T, kAddProduct, 1, kVectors, 1>(row);
    }
  } else {
    if constexpr (kRows > 1) {
      if (tile.rows < kRows) return multiply<T, kAddProduct, kRows - 1, kVectors>(tile);
    }
    // WebAssembly spends an instruction on each address that is no fixed distance from another.
    if constexpr (HWY_ARCH_WASM && kRows == kTileRows) {
      if (tile.a_step == sizeof(T)) return multiply_tile<T, kAddProduct, kRows, kVectors, 8>(tile);
    }
    multiply_tile<T, kAddProduct, kRows, kVectors, 1>(tile);
  }
}

template <class T>
void multiply_plainly(const Tile& tile) {
  constexpr hn::Repartition<T, decltype(kF32)> kTag;
  constexpr int64_t kWidth = hn::MaxLanes(kTag);
  for (int64_t first = 0; first < tile.columns; first += kWidth) {
    hn::Vec<decltype(kTag)> sums[kTileRows];
    SANDERLING_UNROLLED(row, kTileRows) sums[row] = hn::Zero(kTag);
    const T* b = reinterpret_cast<const T*>(tile.b) + first;
    for (int64_t segment = 0; segment < tile.segments; ++segment) {
      const T* a[kTileRows];
      SANDERLING_UNROLLED(row, kTileRows)
      a[row] = segment_row<T>(tile, segment, row < tile.rows ? row : 0);
      const int64_t step = tile.a_step / int64_t{sizeof(T)};
      for (int64_t k = 0; k < tile.depth; ++k, b += tile.b_stride) {
        const auto column = hn::LoadU(kTag, b);
        SANDERLING_UNROLLED(row, kTileRows)
        sums[row] = hn::MulAdd(hn::Set(kTag, a[row][k * step]), column, sums[row]);
      }
    }
    T spilled[kTileRows][kWidth];
    SANDERLING_UNROLLED(row, kTileRows) hn::StoreU(sums[row], kTag, spilled[row]);
    for (int64_t row = 0; row < tile.rows; ++row) {
      T* c = reinterpret_cast<T*>(tile.c) + row * tile.c_stride + first;
      for (int64_t i = 0; i < std::min(kWidth, tile.columns - first); ++i) {
        c[i] = tile.accumulate ? c[i] + spilled[row][i] : spilled[row][i];
      }
    }
  }
}

/// Takes two words in a step, which leaves registers for half of a tile's rows.
template <bool kByTwos, int kRows, int kVectors>
HWY_NOINLINE void multiply_bounded_rows(const Tile& tile, int64_t first_row) {
  Ints sums[kRows][kVectors];
  const std::byte* a[kRows];
  SANDERLING_UNROLLED(row, kRows) {
    a[row] = segment_row<std::byte>(tile, 0, first_row + row);
    SANDERLING_UNROLLED(v, kVectors) sums[row][v] = hn::Zero(kI32);
  }
  const auto* b = reinterpret_cast<const int32_t*>(tile.b);
  const std::byte* upcoming = tile.upcoming && first_row == 0 ? tile.upcoming : tile.b;
  for (int64_t k = 0, depth = tile.depth; k < depth; k += 2, b += 2 * kVectors * kLanes) {
    Ints columns[2][kVectors];
    SANDERLING_UNROLLED(i, 2) {
      __builtin_prefetch(upcoming + (k + i) * kCacheLine, 0, 2);
      SANDERLING_UNROLLED(v, kVectors) {
        columns[i][v] = hn::LoadU(kI32, b + (i * kVectors + v) * kLanes);
      }
    }
    SANDERLING_UNROLLED(row, kRows) {
      const Ints even = hn::Set(kI32, element_at<int32_t>(a[row], k));
      const Ints odd = hn::Set(kI32, element_at<int32_t>(a[row], k + 1));
      SANDERLING_UNROLLED(v, kVectors) {
        const Shorts first = two_products(even, columns[0][v]);
        const Shorts second = two_products(odd, columns[1][v]);
        sums[row][v] +=
            kByTwos ? add_halves(first) + add_halves(second) : add_halves(first + second);
        keep_in_order(sums[row][v]);
      }
    }
  }
  finish(sums, tile, first_row * tile.c_stride);
}

template <bool kByTwos, int kVectors = kPanelVectors>
void multiply_bounded(const Tile& tile) {
  if constexpr (kVectors > 1) {
    if (tile.b_stride < kVectors * kLanes) return multiply_bounded<kByTwos, kVectors - 1>(tile);
  }
  constexpr int kHalf = kTileRows / 2;
  int64_t row = 0;
  for (; row + kHalf <= tile.rows; row += kHalf)
    multiply_bounded_rows<kByTwos, kHalf, kVectors>(tile, row);
  for (; row < tile.rows; ++row) multiply_bounded_rows<kByTwos, 1, kVectors>(tile, row);
}

template <int kVectors>
HWY_INLINE void multiply_byte_row(const Tile& tile, int64_t row, int64_t first) {
  Ints sums[1][kVectors];
  SANDERLING_UNROLLED(v, kVectors) sums[0][v] = hn::Zero(kI32);
  const auto* a = segment_row<std::byte>(tile, 0, row);
  const int32_t* b = reinterpret_cast<const int32_t*>(tile.b) + first;
  for (int64_t k = 0; k < tile.depth; ++k, b += tile.b_stride) {
    if (tile.upcoming) __builtin_prefetch(tile.upcoming + k * kCacheLine, 0, 2);
    const Ints even = hn::Set(kI32, element_at<int32_t>(a, k) & 0xFF00FF);
    const Ints odd = hn::Set(kI32, element_at<int32_t>(a, k) >> 8 & 0xFF00FF);
    SANDERLING_UNROLLED(v, kVectors) {
      const Shorts bytes = hn::BitCast(kI16, hn::LoadU(kI32, b + v * kLanes));
      const Ints low = hn::BitCast(kI32, hn::ShiftRight<8>(hn::ShiftLeft<8>(bytes)));
      const Ints high = hn::BitCast(kI32, hn::ShiftRight<8>(bytes));
      sums[0][v] = add_pair_products(even, low, add_pair_products(odd, high, sums[0][v]));
    }
  }
  finish(sums, tile, row * tile.c_stride + first);
}

void multiply_few_bytes(const Tile& tile) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    int64_t i = 0;
    for (; i + 2 * kLanes <= tile.b_stride; i += 2 * kLanes) multiply_byte_row<2>(tile, row, i);
    if (i < tile.b_stride) multiply_byte_row<1>(tile, row, i);
  }
}

void widen(const std::byte* from, int64_t depth, int64_t width, std::byte* to) {
  // These put two of a word's bytes at the top of its halves.
  const auto first =
      hn::Dup128VecFromValues(kU8, 0, 0, 1, 1, 4, 4, 5, 5, 8, 8, 9, 9, 12, 12, 13, 13);
  const decltype(first) places[] = {first, first + hn::Set(kU8, 2)};
  const auto* words = reinterpret_cast<const int32_t*>(from);
  auto* pairs = reinterpret_cast<int32_t*>(to);
  for (int64_t k = 0; k < depth; ++k, words += width, pairs += 2 * width) {
    for (int64_t i = 0; i < width; i += kLanes) {
      const auto bytes = hn::BitCast(kU8, hn::LoadU(kI32, words + i));
      SANDERLING_UNROLLED(half, 2) {
        const Shorts tops = hn::BitCast(kI16, hn::TableLookupBytes(bytes, places[half]));
        hn::StoreU(hn::BitCast(kI32, hn::ShiftRight<8>(tops)), kI32, pairs + half * width + i);
      }
    }
  }
}

uint8_t lowered_by() { return byte_products() == ByteProducts::SignedDots ? kSignFlip : 0; }

void to_words(const ByteRows& given) {
  constexpr int64_t kWidth = 4 * kLanes;
  constexpr hn::Repartition<uint64_t, decltype(kI32)> kU64;
  const auto [table, table_stride, rows, segments, depth, flip, as_pairs, to, to_stride, totals] =
      given;
  const auto flips = hn::Set(kU8, flip);
  const auto lowering = hn::Set(kU8, lowered_by());
  for (int64_t row = 0; row < rows; ++row) {
    auto sums = hn::Zero(kU64);
    for (int64_t segment = 0; segment < segments; ++segment) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(table[segment * table_stride + row]);
      for (int64_t i = 0; i < depth; i += kWidth) {
        const auto x =
            flips ^ (i + kWidth <= depth ? hn::LoadU(kU8, bytes + i)
                                         : hn::LoadNOr(flips, kU8, bytes + i, depth - i));
        sums += hn::SumsOf8(x);
        const int64_t k = segment * depth + i;
        if (!as_pairs) {
          hn::StoreU(x ^ lowering, kU8, reinterpret_cast<uint8_t*>(to + row * to_stride) + k);
        } else {
          int16_t* pairs = reinterpret_cast<int16_t*>(to + row * to_stride) + k;
          hn::StoreU(hn::PromoteLowerTo(kI16, x), kI16, pairs);
          hn::StoreU(hn::PromoteUpperTo(kI16, x), kI16, pairs + kWidth / 2);
        }
      }
    }
    if (totals) totals[row] = static_cast<int32_t>(hn::ReduceSum(kU64, sums));
  }
}

void remove_zero_points(const ZeroPoints& points, int32_t* c, int64_t rows, int64_t width) {
  for (int64_t i = 0; i < width; i += kLanes) {
    const Ints sums = hn::LoadU(kI32, points.column_sums + i);
    const Ints zeros = hn::LoadU(kI32, points.column_zeros + i);
    for (int64_t row = 0; row < rows; ++row) {
      int32_t* at = c + row * width + i;
      const Ints excess =
          hn::Set(kI32, points.row_zeros[row]) * sums + hn::Set(kI32, points.row_sums[row]) * zeros;
      hn::StoreU(hn::LoadU(kI32, at) - excess, kI32, at);
    }
  }
}

#if SANDERLING_ARM_DOT_PRODUCTS
/// With i8mm, an instruction multiplies two rows by two columns, eight bytes deep.
template <int kVectors>
HWY_NOINLINE void multiply_byte_matrices(const Tile& tile) {
  constexpr hn::Repartition<int64_t, decltype(kI32)> kI64;
  Ints squares[kTileRows / 2][2 * kVectors];
  const std::byte* a[kTileRows];
  SANDERLING_UNROLLED(row, kTileRows) {
    a[row] = segment_row<std::byte>(tile, 0, row);
    SANDERLING_UNROLLED(i, 2 * kVectors) squares[row / 2][i] = hn::Zero(kI32);
  }
  const auto* b = reinterpret_cast<const int32_t*>(tile.b);
  for (int64_t k = 0, steps = tile.depth / 2; k < steps; ++k, b += 2 * kVectors * kLanes) {
    Ints rows[kTileRows / 2];
    SANDERLING_UNROLLED(i, kTileRows / 2) {
      rows[i] = hn::BitCast(kI32, hn::Dup128VecFromValues(kI64, element_at<int64_t>(a[2 * i], k),
                                                          element_at<int64_t>(a[2 * i + 1], k)));
    }
    SANDERLING_UNROLLED(v, kVectors) {
      const Ints even = hn::LoadU(kI32, b + v * kLanes),
                 odd = hn::LoadU(kI32, b + (kVectors + v) * kLanes);
      SANDERLING_UNROLLED(half, 2) {
        const Ints columns =
            half ? hn::InterleaveUpper(kI32, even, odd) : hn::InterleaveLower(kI32, even, odd);
        SANDERLING_UNROLLED(i, kTileRows / 2) {
          asm(".arch_extension i8mm\n smmla %0.4s, %1.16b, %2.16b"
              : "+w"(squares[i][2 * v + half].raw)
              : "w"(rows[i].raw), "w"(columns.raw));
        }
      }
    }
  }
  Ints sums[kTileRows][kVectors];
  SANDERLING_UNROLLED(i, kTileRows / 2) {
    SANDERLING_UNROLLED(v, kVectors) {
      sums[2 * i][v] = hn::ConcatLowerLower(kI32, squares[i][2 * v + 1], squares[i][2 * v]);
      sums[2 * i + 1][v] = hn::ConcatUpperUpper(kI32, squares[i][2 * v + 1], squares[i][2 * v]);
    }
  }
  finish(sums, tile, 0);
}

void multiply_by_matrices(const Tile& tile) {
  const bool is_whole = tile.rows == kTileRows && tile.b_stride == kPanelVectors * kLanes;
  is_whole ? multiply_byte_matrices<kPanelVectors>(tile)
           : multiply<int32_t, add_four_products>(tile);
}
#endif

bool has_dots() { return byte_products() >= ByteProducts::Dots; }

TileFunction byte_product() {
#if SANDERLING_ARM_DOT_PRODUCTS
  if ((usable_targets() & kArmByteMatrices) != 0) return multiply_by_matrices;
#endif
  if (byte_products() == ByteProducts::Bounded) return multiply_bounded<false>;
  return has_dots() ? multiply<int32_t, add_four_products> : nullptr;
}

TileKernels make_kernels() {
  return {.target = hwy::TargetName(HWY_TARGET),
          .lanes = kLanes,
          .panel_width = panel_vectors() * kLanes,
          .multiply = multiply<float, multiply_add>,
          .multiply_doubles = multiply_plainly<double>,
          .multiply_ints = multiply_plainly<uint32_t>,
          .multiply_longs = multiply_plainly<uint64_t>,
          .multiply_bytes = byte_product(),
          .lowered_by = lowered_by(),
          .bounds_weights = byte_products() == ByteProducts::Bounded,
#if HWY_ARCH_X86  // In WebAssembly it is not worth its download.
          .multiply_by_twos = multiply_bounded<true>,
#endif
          .multiply_few_bytes = multiply_few_bytes,
          .multiply_pairs = has_dots() ? nullptr : multiply<int32_t, add_pair_products>,
          .widen = widen,
          .to_words = to_words,
          .remove_zero_points = remove_zero_points};
}

const TileKernels* kernels() {
  if ((usable_targets() & (kAvxVnni | kArmByteMatrices)) != 0) {
    static const TileKernels kExtended = make_kernels();
    return &kExtended;
  }
  static const TileKernels kPlain = make_kernels();
  return &kPlain;
}

}  // namespace
}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sanderling::cpu {
const TileKernels& tile_kernels() { return *SANDERLING_BEST(kernels)(); }
}  // namespace sanderling::cpu
#endif
