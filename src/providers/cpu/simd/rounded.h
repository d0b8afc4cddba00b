// Products of weights that are quantised by blocks and rows that are rounded to 8 bits.
#pragma once

#include <span>

#include "providers/cpu/simd/blocks.h"

namespace sanderling::cpu {

/// Some neighbouring elements of a row, which share a scale.
struct Strip {
  static constexpr int64_t kLength = 32;

  int32_t words[kLength / 4];  // signed bytes, in the order in which the weights' fields come out
  float scale;
  float sum;  // of the bytes
};

struct RoundedKernels {
  /// Writes a strip to every `stride`th place. False if a scale cannot stand for some strip: it has
  /// an infinity or a NaN, or is so large or small that the product of two scales may be out of
  /// range.
  bool (*round_row)(const float* row, int64_t length, int bits, Strip* to, int64_t stride);
  /// It takes `count` rows in groups of `rows`, each [strips][rows], and writes whole vectors for
  /// all the panel's columns.
  struct Product {
    int64_t rows;
    void (*multiply)(const BlockPanel& panel, const Strip* groups, int64_t count, int64_t strips,
                     float* result, int64_t stride);
  };
  /// From the largest groups to single rows. Empty if there are none for codes of this width.
  std::span<const Product> (*products)(int bits);
};

/// The best for this processor.
const RoundedKernels& rounded_kernels();

}  // namespace sanderling::cpu
