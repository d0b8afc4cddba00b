#include "providers/cpu/panels.h"

#include <cstring>

#include "providers/cpu/simd/loops.h"

namespace sanderling::cpu {

namespace {

/// The widest, unless panels of three vectors, which are nearly as fast, share out more evenly.
/// The rows play no part, so that one packing serves every shape.
int64_t choose_width(int64_t padded_columns, int threads) {
  const int64_t widest = tile_kernels().panel_width;
  const int64_t narrower = 3 * tile_kernels().lanes;
  if (narrower >= widest || padded_columns % narrower != 0) return widest;
  const auto share = [&](int64_t width) {
    return divide_up(divide_up(padded_columns, width), threads) * width;
  };
  return share(narrower) < share(widest) ? narrower : widest;
}

}  // namespace

Panels::Panels(View source, int threads)
    : source_(std::move(source)),
      columns_(source_.shape.back()),
      padded_columns_(round_up(columns_, tiles_->lanes)),
      full_width_(choose_width(padded_columns_, threads)) {
  const bool quantized = is_quantized(source_.dtype);
  depth_ = divide_up(source_.shape.end()[-2], quantized ? tiles_->word_depth : 1);
  unit_bytes_ = quantized ? 4 : source_.element_bytes();
  matrix_bytes_ = padded_columns_ * (depth_ + quantized) * unit_bytes_;
}

Packing Panels::packing() const {
  const int64_t matrices = source_.count(0, source_.rank() - 2);
  Lengths key = source_.shape;
  key.insert(key.end(), source_.strides.begin(), source_.strides.end());
  const auto pack_all = [panels = *this, matrices](std::byte* from, std::byte* to,
                                                   ThreadPool& pool) {
    const int64_t count = panels.count();
    for_ranges(pool, matrices * count, panels.depth() * panels.width(0),
               [&](int64_t begin, int64_t end, int) {
                 for (int64_t i = begin; i < end; ++i) panels.pack(from, to, i / count, i % count);
               });
  };
  return {std::move(key), matrices * matrix_bytes_, pack_all};
}

void Panels::pack(std::byte* from, std::byte* to, int64_t matrix, int64_t panel) const {
  const int64_t size = source_.element_bytes();
  const int64_t row_stride = source_.strides.end()[-2];
  const int64_t column_stride = source_.strides.back();
  from +=
      (source_.offset_of(matrix, source_.rank() - 2) + first_column(panel) * column_stride) * size;
  std::byte* units = to + offset(matrix, panel);
  const int64_t row_bytes = width(panel) * unit_bytes_;
  if (columns(panel) < width(panel)) std::memset(units, 0, depth_ * row_bytes);

  if (!is_quantized(source_.dtype)) {
    loop_kernels().copy({from, row_stride * size, column_stride * size}, {units, row_bytes, size},
                        depth_, columns(panel), size);
    return;
  }
  auto* sums = reinterpret_cast<int32_t*>(to + sums_offset(matrix, panel));
  if (tiles_->word_depth == 4) {
    pack_words(from, panel, reinterpret_cast<int8_t*>(units), sums);
  } else {
    pack_words(from, panel, reinterpret_cast<int16_t*>(units), sums);
  }
}

template <class Part>
void Panels::pack_words(const std::byte* from, int64_t panel, Part* words, int32_t* sums) const {
  constexpr int64_t kParts = 4 / sizeof(Part);
  const std::byte flip{source_.dtype == DType::U8 ? kSignFlip : uint8_t{0}};
  const int64_t rows = source_.shape.end()[-2];
  const int64_t count = columns(panel);
  const int64_t stride = source_.strides.back();
  std::fill_n(sums, width(panel), 0);
  for (int64_t k = 0; k < depth_ * kParts; ++k) {
    const std::byte* row = from + k * source_.strides.end()[-2];
    Part* parts = words + k / kParts * kParts * width(panel) + k % kParts;
    for (int64_t column = 0; column < count; ++column) {
      const int8_t value = k < rows ? static_cast<int8_t>(row[column * stride] ^ flip) : int8_t{0};
      parts[column * kParts] = value;
      sums[column] += value;
    }
  }
}

}  // namespace sanderling::cpu
