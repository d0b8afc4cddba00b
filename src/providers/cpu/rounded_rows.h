#pragma once

#include "providers/cpu/block_weights.h"
#include "providers/cpu/simd/rounded.h"

namespace sanderling::cpu {

/// Rows that are rounded to 8 bits for a product by blocks. Some rows lie in as many times
/// row_bytes(): in groups as large as the products take, and then the rest in smaller ones.
class RoundedRows {
 public:
  /// Nothing unless the model allows it, and there are kernels.
  static std::optional<RoundedRows> of(const Spec& spec, const op::BlockMatMul& product);

  int64_t row_bytes() const { return strips_ * int64_t{sizeof(Strip)}; }
  /// Rows may be multiplied in parts that start at multiples of this.
  int64_t group_rows() const { return products_[0].rows; }
  /// Rounds one of `rows` rows. If that fails, they must be multiplied as floats.
  bool round(const float* source, int64_t row, int64_t rows, std::byte* all) const;
  /// Writes whole vectors.
  void multiply(const BlockPanel& panel, const std::byte* all, int64_t rows, float* result,
                int64_t stride) const;

 private:
  RoundedRows(int64_t depth, int bits);

  const RoundedKernels* kernels_ = &rounded_kernels();
  std::span<const RoundedKernels::Product> products_;
  int64_t depth_, strips_;
  int bits_;
};

}  // namespace sanderling::cpu
