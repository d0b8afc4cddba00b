// Strided copies, compiled once for each instruction set.
#if defined(SANDERLING_COPY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SANDERLING_COPY_INL_H
#undef SANDERLING_COPY_INL_H
#else
#define SANDERLING_COPY_INL_H
#endif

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

inline void copy_plane(const Plane& from, const Plane& to, int64_t rows, int64_t columns,
                       int64_t size) {
  if (to.column_stride == size && columns >= 4) {
    if (from.column_stride == size) return copy_rows(from, to, rows, columns * size);
    if (from.column_stride == 0) {
      if (size == 1) return fill_rows<uint8_t>(from, to, rows, columns);
      if (size == 2) return fill_rows<uint16_t>(from, to, rows, columns);
      if (size == 4) return fill_rows<float>(from, to, rows, columns);
      return fill_rows<uint64_t>(from, to, rows, columns);
    }
    if (size == 4 && from.row_stride == 4) return transpose_words(from, to, rows, columns);
  } else if (to.row_stride == size && rows >= 4) {
    return copy_plane(from.transposed(), to.transposed(), columns, rows, size);
  }
  if (size == 1) return copy_elements<uint8_t>(from, to, rows, columns);
  if (size == 2) return copy_elements<uint16_t>(from, to, rows, columns);
  if (size == 4) return copy_elements<float>(from, to, rows, columns);
  copy_elements<uint64_t>(from, to, rows, columns);
}

}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
