#pragma once

#include "providers/cpu/panels.h"
#include "providers/cpu/simd/blocks.h"

namespace sanderling::cpu {

/// Operands 1 to 3 of a product by blocks: the codes as words, the scales and the zero points, each
/// in panels of the same columns. There is a matrix of them for each expert, or else one.
class BlockWeights {
 public:
  /// So many rows are quicker to multiply by the codes than to dequantise those for.
  static constexpr int64_t kFewRows = 3;

  BlockWeights(const Spec& spec, const op::BlockMatMul& product);

  std::map<int, Packing> packings(const Spec& spec) const;
  const Panels& panels() const { return scales_; }
  /// A panel's sizes, without its place.
  BlockPanel form() const {
    return {.blocks = blocks_, .block_words = block_words_, .bits = op_.bits};
  }
  BlockPanel panel(const Call& call, int64_t index, int64_t matrix = 0) const;

 private:
  const op::BlockMatMul& op_;
  int64_t blocks_, block_words_;
  Panels words_, scales_;
};

/// With its last two axes exchanged.
View transposed(View matrices);

}  // namespace sanderling::cpu
