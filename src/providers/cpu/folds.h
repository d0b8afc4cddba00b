// What the kernels that fold elements one by one have in common.
#pragma once

#include <cmath>

#include "providers/cpu/kernel.h"

namespace sanderling::cpu {

constexpr int64_t kStripLines = 64;
/// Running folds write as much as they read, and need longer rows to keep the prefetcher going.
constexpr int64_t kRunningStripLines = 1024;

/// Calls `work(outer, column, count)` for strips of neighbouring lines that cover all.
template <int64_t kWidth = kStripLines, class Work>
void for_strips(ThreadPool& pool, const Lines& lines, const Work& work) {
  const int64_t strips = divide_up(lines.inner, kWidth);
  for_ranges(pool, lines.outer * strips, lines.length * std::min(lines.inner, kWidth) + 4,
             [&](int64_t begin, int64_t end, int) {
               for (int64_t outer = begin / strips, column = begin % strips * kWidth; begin < end;
                    ++begin) {
                 work(outer, column, std::min(kWidth, lines.inner - column));
                 if ((column += kWidth) < lines.inner) continue;
                 column = 0;
                 ++outer;
               }
             });
}

inline Scalar number_as(DType type, int64_t number) {
  return cast_scalar(number, DType::I64, type);
}

/// Add, Mul, Min or Max.
inline Opcode opcode_of(op::Combine combine) {
  if (combine == op::Combine::Sum) return Opcode::Add;
  if (combine == op::Combine::Product) return Opcode::Mul;
  return combine == op::Combine::Min ? Opcode::Min : Opcode::Max;
}

/// What folding nothing gives for elements of `stored`, as a `type`.
inline Scalar identity_of(Opcode opcode, DType stored, DType type) {
  if (opcode == Opcode::Add || opcode == Opcode::Mul) return number_as(type, opcode == Opcode::Mul);
  if (is_float(stored)) {
    const Scalar infinity = from_real(opcode == Opcode::Min ? INFINITY : -INFINITY);
    if (cast_scalar(infinity, DType::F64, stored) == infinity) return infinity;
  }
  return cast_scalar(opcode == Opcode::Min ? highest_of(stored) : lowest_of(stored), stored, type);
}

}  // namespace sanderling::cpu
