// The right operand of a product, packed so that a tile reads it from start to end.
#pragma once

#include "providers/cpu/kernel.h"
#include "providers/cpu/simd/loops.h"
#include "providers/cpu/simd/tiles.h"

namespace sanderling::cpu {

inline bool is_quantized(DType type) { return type == DType::U8 || type == DType::I8; }

/// Each matrix is cut into panels of columns, and each panel is a dense [depth][width] array of
/// units. A unit is an element, or for 8-bit integers a word of four. Those are made signed, and
/// the sums of their columns follow the matrix.
class Panels {
 public:
  /// Where TileKernels::bounds_weights, the few weights that break the bound are cut down to it.
  struct Excess {
    int32_t k;
    int16_t column, amount;
  };

  /// `source` is [matrices..., k, n]. Floats that `were_halves` are stored as such, if this
  /// processor widens them quickly.
  Panels(View source, int threads, bool were_halves = false);

  Packing packing() const;

  bool has_halves() const { return to_halves_ != nullptr; }
  bool suits_amx() const { return suits_amx_; }
  int64_t depth() const { return depth_; }
  int64_t unit_bytes() const { return unit_bytes_; }
  int64_t count() const { return divide_up(columns_, full_width_); }
  int64_t first_column(int64_t panel) const { return panel * full_width_; }
  int64_t columns(int64_t panel) const {
    return std::min(full_width_, columns_ - first_column(panel));
  }
  /// The columns in whole vectors.
  int64_t width(int64_t panel) const { return round_up(columns(panel), tiles_->lanes); }

  // Offsets in bytes.
  int64_t offset(int64_t matrix, int64_t panel, int64_t k = 0) const {
    return matrix * matrix_bytes_ +
           (first_column(panel) * depth_ + k * width(panel)) * stored_bytes_;
  }
  int64_t sums_offset(int64_t matrix, int64_t panel) const {
    return matrix * matrix_bytes_ + (padded_columns_ * depth_ + first_column(panel)) * unit_bytes_;
  }

  /// What multiplies bytes by a packed panel. Null if its weights must be widened.
  TileFunction byte_product(const std::byte* packed, int64_t matrix, int64_t panel) const;
  /// What its weights have lost.
  std::span<const Excess> excesses(const std::byte* packed, int64_t matrix, int64_t panel) const;

 private:
  /// In place of a count of excesses: the bound is kept only by two weights at a time, or not at
  /// all.
  static constexpr int32_t kByTwos = -1, kUnbounded = -2;

  /// Of a count, and then the list.
  int64_t excesses_offset(int64_t matrix, int64_t panel) const {
    return (matrix + 1) * matrix_bytes_ - (count() - panel) * excess_bytes_;
  }
  int32_t bound_weights(int8_t* words, int64_t width, std::span<Excess> excesses) const;
  void pack(std::byte* from, std::byte* to, int64_t matrix, int64_t panel) const;
  void pack_halves(const Plane& from, int64_t panel, std::byte* to) const;
  void pack_words(const std::byte* from, int64_t panel, int8_t* words, int32_t* sums) const;

  const TileKernels* tiles_ = &tile_kernels();
  View source_;
  int64_t columns_, padded_columns_, full_width_, depth_, unit_bytes_, stored_bytes_, matrix_bytes_;
  Loop to_halves_ = nullptr;
  bool suits_amx_;
  int64_t most_excesses_ = 0, excess_bytes_ = 0;  // for each panel
};

}  // namespace sanderling::cpu
