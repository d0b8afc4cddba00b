// Sums, products and extremes of the types that have no vector kernels.
#pragma once

#include "providers/cpu/folds.h"

namespace sanderling::cpu {

/// A strip of neighbouring lines, each of `length` elements that lie `stride` apart.
struct Strand {
  const std::byte* data;
  int64_t length, lines, stride;
};

/// Writes each line's total. No line is empty.
using PlainFold = void (*)(const Strand& x, std::byte* totals);

/// For I32, I64, U64 and F64. Integers wrap, and NaN wins.
PlainFold find_plain_fold(Opcode opcode, DType type);
/// For Add and Mul on those and F32, which is summed as F64. This one writes every running total,
/// laid out as `x` is.
PlainFold find_running_fold(Opcode opcode, DType type);

/// Writes where each line first, or else last, has its extreme, which is one of its elements.
using Search = void (*)(const Strand& x, const std::byte* extremes, bool last, int64_t* positions);
Search find_search(DType type);

}  // namespace sanderling::cpu
