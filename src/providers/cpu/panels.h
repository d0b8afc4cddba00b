// The right operand of a product, packed so that a tile reads it from start to end.
#pragma once

#include "providers/cpu/kernel.h"
#include "providers/cpu/simd/tiles.h"

namespace sanderling::cpu {

inline bool is_quantized(DType type) { return type == DType::U8 || type == DType::I8; }

/// Each matrix is cut into panels of columns, and each panel is a dense [depth][width] array of
/// units. A unit is an element, or for 8-bit integers a word of them. Those are made signed, and
/// the sums of their columns follow the matrix.
class Panels {
 public:
  /// `source` is [matrices..., k, n].
  Panels(View source, int threads);

  Packing packing() const;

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
    return matrix * matrix_bytes_ + (first_column(panel) * depth_ + k * width(panel)) * unit_bytes_;
  }
  int64_t sums_offset(int64_t matrix, int64_t panel) const {
    return matrix * matrix_bytes_ + (padded_columns_ * depth_ + first_column(panel)) * unit_bytes_;
  }

 private:
  void pack(std::byte* from, std::byte* to, int64_t matrix, int64_t panel) const;
  template <class Part>
  void pack_words(const std::byte* from, int64_t panel, Part* words, int32_t* sums) const;

  const TileKernels* tiles_ = &tile_kernels();
  View source_;
  int64_t columns_, padded_columns_, full_width_, depth_, unit_bytes_, matrix_bytes_;
};

}  // namespace sanderling::cpu
