// How a tile's sums get from registers to their place, compiled once for each instruction set.
#if defined(SANDERLING_SUMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SANDERLING_SUMS_INL_H
#undef SANDERLING_SUMS_INL_H
#else
#define SANDERLING_SUMS_INL_H
#endif

#include <algorithm>

#include "providers/cpu/simd/tiles.h"
#include "providers/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sanderling::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE const T* segment_row(const Tile& tile, int64_t segment, int64_t row) {
  return reinterpret_cast<const T*>(tile.a[segment * tile.a_stride + row] + tile.a_offset);
}

/// For a tile that ends inside a vector or has spare rows.
HWY_NOINLINE inline void finish_ragged(const float* sums, int64_t width, const Tile& tile,
                                       int64_t first) {
  const Finish& finish = tile.finish;
  const int64_t end = std::min(tile.columns, first + width);
  for (int64_t row = 0; row < tile.rows; ++row) {
    float* c = reinterpret_cast<float*>(tile.c) + row * tile.c_stride;
    for (int64_t i = first; i < end; i += kLanes) {
      Floats x = load(sums + row * width + i - first);
      if (tile.accumulate) x += load(c + i, end - i);
      for (int t = 0; t < finish.term_count; ++t) {
        x += load(finish.terms[t].data + row * finish.terms[t].stride + i, end - i);
      }
      store(at_most(at_least(x, splat(finish.low)), splat(finish.high)), c + i, end - i);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void add_to(Floats (&sums)[kRows][kVectors], const float* terms, int64_t stride) {
  SANDERLING_UNROLLED(row, kRows) {
    SANDERLING_UNROLLED(v, kVectors) sums[row][v] += load(terms + row * stride + v * kLanes);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void store_all(const Floats (&sums)[kRows][kVectors], float* to, int64_t stride) {
  SANDERLING_UNROLLED(row, kRows) {
    SANDERLING_UNROLLED(v, kVectors) store(sums[row][v], to + row * stride + v * kLanes);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void finish(Floats (&sums)[kRows][kVectors], const Tile& tile, int64_t first) {
  constexpr int64_t kWidth = kVectors * kLanes;
  if (tile.rows < kRows || first + kWidth > tile.columns) {
    HWY_ALIGN float spilled[kRows * kWidth];
    store_all(sums, spilled, kWidth);
    return finish_ragged(spilled, kWidth, tile, first);
  }
  const Finish& finish = tile.finish;
  float* c = reinterpret_cast<float*>(tile.c) + first;
  if (tile.accumulate) add_to(sums, c, tile.c_stride);
  for (int t = 0; t < finish.term_count; ++t) {
    add_to(sums, finish.terms[t].data + first, finish.terms[t].stride);
  }
  if (finish.low > -kInfinity || finish.high < kInfinity) {
    SANDERLING_UNROLLED(row, kRows) {
      SANDERLING_UNROLLED(v, kVectors) {
        sums[row][v] = at_most(at_least(sums[row][v], splat(finish.low)), splat(finish.high));
      }
    }
  }
  store_all(sums, c, tile.c_stride);
}

template <int kRows, int kVectors>
HWY_INLINE void finish(Ints (&sums)[kRows][kVectors], const Tile& tile, int64_t first) {
  int32_t* c = reinterpret_cast<int32_t*>(tile.c) + first;
  const int64_t stride = tile.c_stride;
  const bool accumulate = tile.accumulate;
  SANDERLING_UNROLLED(row, kRows) {
    SANDERLING_UNROLLED(v, kVectors) {
      int32_t* to = c + row * stride + v * kLanes;
      hn::StoreU(accumulate ? sums[row][v] + hn::LoadU(kI32, to) : sums[row][v], kI32, to);
    }
  }
}

}  // namespace sanderling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
