// Strided copies, compiled once for each instruction set.
#if defined(SANDERLING_COPY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SANDERLING_COPY_INL_H
#undef SANDERLING_COPY_INL_H
#else
#define SANDERLING_COPY_INL_H
#endif

#include <algorithm>
#include <bit>
#include <cstring>

#include "providers/cpu/simd/loops.h"
#include "providers/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {

template <class T>
void copy_elements(Plane from, Plane to, int64_t rows, int64_t columns) {
  if (columns < 8 && rows > columns) {  // the inner loop should be the long one
    return copy_elements<T>(from.transposed(), to.transposed(), columns, rows);
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(to.at(row, column), from.at(row, column), sizeof(T));
    }
  }
}

inline void copy_rows(Plane from, Plane to, int64_t rows, int64_t bytes) {
  constexpr hn::Repartition<uint8_t, decltype(kF32)> kBytes;
  constexpr int64_t kWidth = 4 * kLanes;
  for (int64_t row = 0; row < rows; ++row) {
    const auto* source = reinterpret_cast<const uint8_t*>(from.at(row, 0));
    auto* target = reinterpret_cast<uint8_t*>(to.at(row, 0));
    int64_t i = 0;
    for (; i + kWidth <= bytes; i += kWidth) {
      hn::StoreU(hn::LoadU(kBytes, source + i), kBytes, target + i);
    }
    if (i < bytes) hn::SafeCopyN(bytes - i, kBytes, source + i, target + i);
  }
}

inline float* words_at(const Plane& plane, int64_t row, int64_t column) {
  return reinterpret_cast<float*>(plane.at(row, column));
}

template <class T>
void fill_rows(Plane from, Plane to, int64_t rows, int64_t columns) {
  constexpr hn::Repartition<T, decltype(kF32)> kElements;
  constexpr int64_t kWidth = hn::MaxLanes(kElements);
  for (int64_t row = 0; row < rows; ++row) {
    T element;
    std::memcpy(&element, from.at(row, 0), sizeof(T));
    const auto repeated = hn::Set(kElements, element);
    auto* target = reinterpret_cast<T*>(to.at(row, 0));
    int64_t i = 0;
    for (; i + kWidth <= columns; i += kWidth) hn::StoreU(repeated, kElements, target + i);
    if (i < columns) hn::StoreN(repeated, kElements, target + i, columns - i);
  }
}

/// Four rows from each of several columns, a column in each 128-bit block of the vector.
template <class D>
HWY_INLINE hn::Vec<D> load_quads(D d, const Plane& from, int64_t row, int64_t column) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, words_at(from, row, column));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_quads(half, from, row, column + hn::MaxLanes(half)),
                       load_quads(half, from, row, column));
  }
}

/// From contiguous columns to contiguous rows, four rows by one vector at a time.
inline void transpose_words(Plane from, Plane to, int64_t rows, int64_t columns) {
  const int64_t whole_rows = rows / 4 * 4;
  const int64_t whole_columns = columns / kLanes * kLanes;
  for (int64_t column = 0; column < whole_columns; column += kLanes) {
    for (int64_t row = 0; row < whole_rows; row += 4) {
      Floats x[4];
      SANDERLING_UNROLLED(i, 4) x[i] = load_quads(kF32, from, row, column + i);
      const Floats even[] = {hn::InterleaveLower(kF32, x[0], x[2]),
                             hn::InterleaveUpper(kF32, x[0], x[2])};
      const Floats odd[] = {hn::InterleaveLower(kF32, x[1], x[3]),
                            hn::InterleaveUpper(kF32, x[1], x[3])};
      SANDERLING_UNROLLED(i, 2) {
        store(hn::InterleaveLower(kF32, even[i], odd[i]), words_at(to, row + 2 * i, column));
        store(hn::InterleaveUpper(kF32, even[i], odd[i]), words_at(to, row + 2 * i + 1, column));
      }
    }
  }
  copy_elements<float>(from.from(whole_rows, 0), to.from(whole_rows, 0), rows - whole_rows,
                       columns);
  copy_elements<float>(from.from(0, whole_columns), to.from(0, whole_columns), whole_rows,
                       columns - whole_columns);
}

/// The same for smaller elements, in squares of 16 bytes a side. Interleaving each vector of the
/// first half with its partner in the second, once for each bit of their number, transposes them.
template <class T>
void transpose_squares(Plane from, Plane to, int64_t rows, int64_t columns) {
  constexpr hn::Full128<T> kTag;
  constexpr int kSide = 16 / sizeof(T);
  if (rows < kSide || columns < kSide) return copy_elements<T>(from, to, rows, columns);
  for (int64_t i = 0; i < columns; i += kSide) {
    for (int64_t j = 0; j < rows; j += kSide) {
      // The last squares overlap those before them.
      const int64_t column = std::min(i, columns - kSide);
      const int64_t row = std::min(j, rows - kSide);
      hn::Vec<hn::Full128<T>> x[2][kSide];
      HWY_UNROLL(16)
      for (int v = 0; v < kSide; ++v) {
        x[0][v] = hn::LoadU(kTag, reinterpret_cast<const T*>(from.at(row, column + v)));
      }
      constexpr int kRounds = std::countr_zero(unsigned{kSide});
      SANDERLING_UNROLLED(round, kRounds) {
        const auto* before = x[round % 2];
        SANDERLING_UNROLLED(v, kSide / 2) {
          x[1 - round % 2][2 * v] = hn::InterleaveLower(kTag, before[v], before[v + kSide / 2]);
          x[1 - round % 2][2 * v + 1] = hn::InterleaveUpper(kTag, before[v], before[v + kSide / 2]);
        }
      }
      HWY_UNROLL(16)
      for (int v = 0; v < kSide; ++v) {
        hn::StoreU(x[kRounds % 2][v], kTag, reinterpret_cast<T*>(to.at(row + v, column)));
      }
    }
  }
}

/// For rows that take every second or third element, as a picture's channels do.
template <class T, int kStep>
void pick_rows(Plane from, Plane to, int64_t rows, int64_t columns) {
  constexpr hn::Repartition<T, decltype(kF32)> kTag;
  constexpr int64_t kWidth = hn::MaxLanes(kTag);
  const int64_t whole = (columns - 1) / kWidth * kWidth;  // as a load goes past the last it keeps
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < whole; i += kWidth) {
      const auto* source = reinterpret_cast<const T*>(from.at(row, i));
      hn::Vec<decltype(kTag)> kept, second, third;
      if constexpr (kStep == 2) hn::LoadInterleaved2(kTag, source, kept, second);
      if constexpr (kStep == 3) hn::LoadInterleaved3(kTag, source, kept, second, third);
      hn::StoreU(kept, kTag, reinterpret_cast<T*>(to.at(row, i)));
    }
  }
  copy_elements<T>(from.from(0, whole), to.from(0, whole), rows, columns - whole);
}

/// The reverse: three planes become the channels of a picture.
template <class T>
void weave_columns(Plane from, Plane to, int64_t rows) {
  constexpr hn::Repartition<T, decltype(kF32)> kTag;
  constexpr int64_t kWidth = hn::MaxLanes(kTag);
  if (rows < kWidth) return copy_elements<T>(from, to, rows, 3);
  for (int64_t i = 0; i < rows; i += kWidth) {
    const int64_t row = std::min(i, rows - kWidth);
    const auto plane = [&](int column) HWY_ATTR {
      return hn::LoadU(kTag, reinterpret_cast<const T*>(from.at(row, column)));
    };
    hn::StoreInterleaved3(plane(0), plane(1), plane(2), kTag, reinterpret_cast<T*>(to.at(row, 0)));
  }
}

inline void copy_plane(const Plane& from, const Plane& to, int64_t rows, int64_t columns,
                       int64_t size) {
  if (columns == 2 && size <= 4 && from.column_stride == size && to.column_stride == size) {
    // A pair, such as a point, moves as one element.
    return copy_plane(from.transposed(), to.transposed(), 1, rows, 2 * size);
  }
  if (to.column_stride == size && columns >= 4) {
    if (from.column_stride == size) return copy_rows(from, to, rows, columns * size);
    if (from.column_stride == 0) {
      if (size == 1) return fill_rows<uint8_t>(from, to, rows, columns);
      if (size == 2) return fill_rows<uint16_t>(from, to, rows, columns);
      if (size == 4) return fill_rows<float>(from, to, rows, columns);
      return fill_rows<uint64_t>(from, to, rows, columns);
    }
#if !HWY_ARCH_WASM  // where they are not worth their download
    if (size == 4 && from.column_stride == 8) return pick_rows<float, 2>(from, to, rows, columns);
    if (size == 4 && from.column_stride == 12) return pick_rows<float, 3>(from, to, rows, columns);
    if (size == 1 && from.column_stride == 3) return pick_rows<uint8_t, 3>(from, to, rows, columns);
    if (size == 1 && from.row_stride == 1)
      return transpose_squares<uint8_t>(from, to, rows, columns);
    if (size == 2 && from.row_stride == 2)
      return transpose_squares<uint16_t>(from, to, rows, columns);
#endif
    if (size == 4 && from.row_stride == 4) return transpose_words(from, to, rows, columns);
  } else if (to.row_stride == size && rows >= 4) {
    return copy_plane(from.transposed(), to.transposed(), columns, rows, size);
  }
#if !HWY_ARCH_WASM
  if (columns == 3 && from.row_stride == size && to.column_stride == size &&
      to.row_stride == 3 * size) {
    if (size == 1) return weave_columns<uint8_t>(from, to, rows);
    if (size == 4) return weave_columns<float>(from, to, rows);
  }
#endif
  if (size == 1) return copy_elements<uint8_t>(from, to, rows, columns);
  if (size == 2) return copy_elements<uint16_t>(from, to, rows, columns);
  if (size == 4) return copy_elements<float>(from, to, rows, columns);
  copy_elements<uint64_t>(from, to, rows, columns);
}

}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
