// Microkernels: each keeps a tile of sums in registers while it runs through their terms.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "sanderling/tensor.h"

namespace sanderling::cpu {

constexpr int64_t kTileRows = 6;

/// The part of an epilogue that is applied in registers, in this order.
struct Finish {
  /// Rows of floats to add. A bias has the stride zero.
  struct Term {
    const float* data;
    int64_t stride;
  };
  std::array<Term, 3> terms = {};
  int term_count = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  void move_by(int64_t rows, int64_t columns) {
    for (int i = 0; i < term_count; ++i) terms[i].data += rows * terms[i].stride + columns;
  }
};

/// A few rows of c = a b. The rows of a are reached through pointers, in segments: a convolution
/// has a segment for each tap, and so needs no copy of its input.
struct Tile {
  int64_t rows = 0, columns = 0;
  const std::byte* const* a = nullptr;  // [segments][a_stride], with kTileRows readable in each
  int64_t a_stride = 0;
  int64_t segments = 1, depth = 1;
  int64_t a_offset = 0, a_step = 0;  // bytes to a segment's first element, and between elements
  const std::byte* b = nullptr;      // [segments * depth][b_stride]
  int64_t b_stride = 0;              // for a product: the columns, rounded up to whole vectors
  std::byte* c = nullptr;
  int64_t c_stride = 0;
  bool accumulate = false;  // adds what c holds
  Finish finish;
  /// A product fetches a cache line from here on for each row of b, for a later tile.
  const std::byte* upcoming = nullptr;

  /// Becomes the tile below. `size` is that of an element of c.
  void move_down(int64_t size) {
    a += kTileRows;
    c += kTileRows * c_stride * size;
    finish.move_by(kTileRows, 0);
  }
};

using TileFunction = void (*)(const Tile&);

/// 8-bit operands are brought to one signedness by flipping their top bit, which moves them and
/// their zero point by 128.
constexpr uint8_t kSignFlip = 0x80;
constexpr uint8_t flip_to_unsigned(DType type) { return type == DType::I8 ? kSignFlip : 0; }
constexpr uint8_t flip_to_signed(DType type) { return type == DType::U8 ? kSignFlip : 0; }

constexpr int kWeightBound = INT16_MAX / UINT8_MAX;

/// c[i][j] -= row_zeros[i] * column_sums[j] + row_sums[i] * column_zeros[j]
struct ZeroPoints {
  const int32_t *row_zeros, *row_sums, *column_zeros, *column_sums;
};

/// Rows of bytes that are to be flipped, and have their segments joined into a's words.
struct ByteRows {
  const std::byte* const* table;  // as Tile::a
  int64_t table_stride, rows, segments, depth;
  uint8_t flip;
  bool as_pairs;
  std::byte* to;  // is written in whole vectors
  int64_t to_stride;
  int32_t* sums;  // of each row; may be null
};

struct TileKernels {
  const char* target;
  int64_t lanes;        // 32-bit elements in a vector
  int64_t panel_width;  // the most columns that a product's tile may have

  TileFunction multiply;
  /// For F64, and for integers of 32 and 64 bits, which wrap. These have no Finish.
  TileFunction multiply_doubles, multiply_ints, multiply_longs;

  /// Integers are multiplied a 32-bit word at a time, which holds four bytes: unsigned in a, and
  /// signed in b. These write whole vectors and have no Finish. Null where there is no gain.
  TileFunction multiply_bytes;
  /// What to_words takes off each byte, where that one needs a to be signed too.
  int32_t lowered_by;
  /// Whether it adds four products in 16 bits: those of the same half of an even word and of
  /// the next. Of their weights, the positive must add up to no more than kWeightBound, and so must
  /// the negative.
  bool bounds_weights;
  /// If so, one that adds only two, for a little more time. It may be null.
  TileFunction multiply_by_twos;
  /// Never null, and for any weights, but it widens them anew for each row.
  TileFunction multiply_few_bytes;
  /// For words of two 16-bit integers.
  TileFunction multiply_pairs;
  /// Makes two rows of such words of each of b's.
  void (*widen)(const std::byte* from, int64_t depth, int64_t width, std::byte* to);
  void (*to_words)(const ByteRows&);
  void (*remove_zero_points)(const ZeroPoints&, int32_t* c, int64_t rows, int64_t width);
};

/// The best for this processor.
const TileKernels& tile_kernels();

}  // namespace sanderling::cpu
