#include "providers/cpu/plain_folds.h"

#include <algorithm>
#include <cmath>

namespace sanderling::cpu {
namespace {

using enum Opcode;

template <Opcode kOpcode, class T>
T combined(T a, T b) {
  if constexpr (kOpcode == Add) return a + b;
  if constexpr (kOpcode == Mul) return a * b;
  const T extreme = kOpcode == Min ? std::min(a, b) : std::max(a, b);  // a, if either is NaN
  if constexpr (std::is_floating_point_v<T>) return std::isnan(b) ? b : extreme;
  return extreme;
}

template <Opcode kOpcode, class T>
void fold(const Strand& strand, std::byte* result) {
  constexpr int64_t kChains = 8;
  const auto [data, length, lines, stride] = strand;
  const T* x = reinterpret_cast<const T*>(data);
  const auto add_rows = [x](T* __restrict sums, auto count, int64_t rows, int64_t step) {
    for (int64_t i = 0; i < count; ++i) sums[i] = x[i];
    for (int64_t row = 1; row < rows; ++row) {
      for (int64_t i = 0; i < count; ++i) sums[i] = combined<kOpcode>(sums[i], x[row * step + i]);
    }
  };
  T* totals = reinterpret_cast<T*>(result);
  if (stride != 1 || length < 2 * kChains) return add_rows(totals, lines, length, stride);
  // A line that lies densely is folded as several, which hides the latency of each step.
  T sums[kChains];
  add_rows(sums, std::integral_constant<int64_t, kChains>(), length / kChains, kChains);
  T total = sums[0];
  for (int64_t i = 1; i < kChains; ++i) total = combined<kOpcode>(total, sums[i]);
  for (int64_t i = length / kChains * kChains; i < length; ++i)
    total = combined<kOpcode>(total, x[i]);
  *totals = total;
}

template <Opcode kOpcode, class T, class Wide = T>
void fold_running(const Strand& strand, std::byte* totals) {
  const auto [data, length, lines, stride] = strand;
  const T* x = reinterpret_cast<const T*>(data);
  T* y = reinterpret_cast<T*>(totals);
  if (lines == 1) {
    Wide sum = y[0] = x[0];
    for (int64_t i = stride; i < length * stride; i += stride) {
      y[i] = static_cast<T>(sum = combined<kOpcode, Wide>(sum, x[i]));
    }
    return;
  }
  Wide sums[kRunningStripLines];
  for (int64_t i = 0; i < lines; ++i) sums[i] = y[i] = x[i];
  for (int64_t row = stride; row < length * stride; row += stride) {
    for (int64_t i = 0; i < lines; ++i) {
      y[row + i] = static_cast<T>(sums[i] = combined<kOpcode, Wide>(sums[i], x[row + i]));
    }
  }
}

template <class T>
void search(const Strand& strand, const std::byte* extremes, bool last, int64_t* positions) {
  const auto [data, length, lines, stride] = strand;
  const T* x = reinterpret_cast<const T*>(data);
  const T* wanted = reinterpret_cast<const T*>(extremes);
  const auto matches = [](T element, T extreme) {
    if constexpr (std::is_floating_point_v<T>)
      return (element == extreme) | std::isnan(element);
    else
      return element == extreme;
  };
  if (lines == 1) {
    int64_t i = last ? length - 1 : 0;
    for (int64_t left = length; --left > 0 && !matches(x[i * stride], *wanted);) i += last ? -1 : 1;
    *positions = i;
    return;
  }
  // The one that counts is met last, so that no branch is needed.
  std::fill_n(positions, lines, 0);
  for (int64_t step = 0; step < length; ++step) {
    const int64_t row = last ? step : length - 1 - step;
    for (int64_t i = 0; i < lines; ++i) {
      positions[i] ^=
          (positions[i] ^ row) & -static_cast<int64_t>(matches(x[row * stride + i], wanted[i]));
    }
  }
}

/// Sums and products are made of `Bits`, which wraps.
template <class T, class Bits>
PlainFold fold_of(Opcode opcode) {
  if (opcode == Add) return fold<Add, Bits>;
  if (opcode == Mul) return fold<Mul, Bits>;
  return opcode == Min ? fold<Min, T> : fold<Max, T>;
}

template <class T, class Wide = T>
PlainFold running_fold_of(Opcode opcode) {
  return opcode == Add ? fold_running<Add, T, Wide> : fold_running<Mul, T, Wide>;
}

}  // namespace

PlainFold find_plain_fold(Opcode opcode, DType type) {
  if (type == DType::F64) return fold_of<double, double>(opcode);
  if (type == DType::I32) return fold_of<int32_t, uint32_t>(opcode);
  return type == DType::I64 ? fold_of<int64_t, uint64_t>(opcode)
                            : fold_of<uint64_t, uint64_t>(opcode);
}

Search find_search(DType type) {
  if (is_float(type)) return type == DType::F32 ? search<float> : search<double>;
  return type == DType::I32 ? search<uint32_t> : search<uint64_t>;
}

PlainFold find_running_fold(Opcode opcode, DType type) {
  if (type == DType::F32) return running_fold_of<float, double>(opcode);
  if (type == DType::F64) return running_fold_of<double>(opcode);
  return type == DType::I32 ? running_fold_of<uint32_t>(opcode) : running_fold_of<uint64_t>(opcode);
}

}  // namespace sanderling::cpu
