// Vector kernels on weights that are quantised by blocks.
#pragma once

#include <cstdint>

namespace sanderling::cpu {

/// Some columns of the weights, each in a lane of its own.
struct BlockPanel {
  const uint32_t* words;        // [blocks * block_words][width], the lowest field first
  const float *scales, *zeros;  // [blocks][width]; without zero points `zeros` is null
  int64_t width;                // in whole vectors
  int64_t blocks, block_words;
  int bits;
};

struct BlockKernels {
  /// Writes the weights of some words as rows of floats.
  void (*dequantize)(const BlockPanel& panel, int64_t first_word, int64_t words, float* to);
  /// Rewrites in place a row of whole blocks for `multiply_row`, and gives each block's sum.
  void (*prepare_row)(const BlockPanel& form, float* row, float* sums);
  /// Writes the first `columns` products of such a row and the panel.
  void (*multiply_row)(const BlockPanel& panel, const float* row, const float* sums,
                       int64_t columns, float* result);
};

/// The best for this processor.
const BlockKernels& block_kernels();

}  // namespace sanderling::cpu
