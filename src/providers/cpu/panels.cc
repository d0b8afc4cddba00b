#include "providers/cpu/panels.h"

#include <cstring>

#include "providers/cpu/simd/amx.h"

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

bool are_bounded_by_twos(const int8_t* weights, int64_t count) {
  bool are_bounded = true;
  for (int64_t i = 0; i < count; i += 2) {
    are_bounded &= std::abs(weights[i] + weights[i + 1]) <= kWeightBound;
  }
  return are_bounded;
}

}  // namespace

Panels::Panels(View source, int threads, bool were_halves)
    : source_(std::move(source)),
      columns_(source_.shape.back()),
      padded_columns_(round_up(columns_, tiles_->lanes)),
      full_width_(choose_width(padded_columns_, threads)) {
  const bool quantized = is_quantized(source_.dtype);
  const int64_t rows = source_.shape.end()[-2];
  // With half of its words or more idle, the matrix unit is no quicker than vectors.
  suits_amx_ = quantized && rows > 2 * int64_t{amx::kSide} && amx::is_usable();
  depth_ = quantized ? round_up(divide_up(rows, 4), suits_amx_ ? amx::kSide : 2) : rows;
  unit_bytes_ = quantized ? 4 : source_.element_bytes();
  if (were_halves && source_.dtype == DType::F32) {
    to_halves_ = loop_kernels().find(Opcode::Cast, DType::F16, DType::F32);
  }
  stored_bytes_ = has_halves() ? 2 : unit_bytes_;
  matrix_bytes_ = padded_columns_ * (depth_ + quantized) * stored_bytes_;
  if (!quantized || !tiles_->bounds_weights || rows > INT32_MAX) return;
  // With more, it is quicker to widen the weights than to make up for each.
  constexpr int64_t kWeightsPerExcess = 128;
  most_excesses_ = rows * width(0) / kWeightsPerExcess;
  excess_bytes_ = round_up(sizeof(int32_t) + most_excesses_ * sizeof(Excess), kAlignment);
  matrix_bytes_ += count() * excess_bytes_;
}

Packing Panels::packing() const {
  const int64_t matrices = source_.count(0, source_.rank() - 2);
  Lengths key = source_.shape;
  key.insert(key.end(), source_.strides.begin(), source_.strides.end());
  key.push_back(stored_bytes_);
  const auto pack_all = [panels = *this, matrices](std::byte* from, std::byte* to,
                                                   ThreadPool& pool) {
    const int64_t count = panels.count();
    for_ranges(pool, matrices * count, panels.depth() * panels.width(0),
               [&](int64_t begin, int64_t end, int) {
                 for (int64_t i = begin; i < end; ++i) panels.pack(from, to, i / count, i % count);
               });
  };
  // Halves are read in whole chunks.
  return {std::move(key), matrices * matrix_bytes_ + has_halves() * kChunk * stored_bytes_,
          pack_all};
}

void Panels::pack(std::byte* from, std::byte* to, int64_t matrix, int64_t panel) const {
  const int64_t size = source_.element_bytes();
  const int64_t row_stride = source_.strides.end()[-2];
  const int64_t column_stride = source_.strides.back();
  from +=
      (source_.offset_of(matrix, source_.rank() - 2) + first_column(panel) * column_stride) * size;
  std::byte* units = to + offset(matrix, panel);
  const Plane plane = {from, row_stride * size, column_stride * size};
  if (has_halves()) return pack_halves(plane, panel, units);
  const int64_t row_bytes = width(panel) * unit_bytes_;
  if (columns(panel) < width(panel)) std::memset(units, 0, depth_ * row_bytes);

  if (!is_quantized(source_.dtype)) {
    loop_kernels().copy(plane, {units, row_bytes, size}, depth_, columns(panel), size);
    return;
  }
  auto* sums = reinterpret_cast<int32_t*>(to + sums_offset(matrix, panel));
  auto* words = reinterpret_cast<int8_t*>(units);
  pack_words(from, panel, words, sums);
  if (excess_bytes_ == 0) return;
  auto* count = reinterpret_cast<int32_t*>(to + excesses_offset(matrix, panel));
  // To take two at a time costs as much as a quarter of the excesses that would call for widening.
  const bool by_twos = tiles_->multiply_by_twos && are_bounded_by_twos(words, depth_ * row_bytes);
  const std::span room(reinterpret_cast<Excess*>(count + 1), most_excesses_ / (by_twos ? 4 : 1));
  *count = bound_weights(words, width(panel), room);
  if (*count == kUnbounded && by_twos) *count = kByTwos;
}

void Panels::pack_halves(const Plane& from, int64_t panel, std::byte* to) const {
  const int64_t count = round_up(depth_ * width(panel), kChunk);
  std::vector<std::byte> floats(count * unit_bytes_), halves(count * stored_bytes_);
  loop_kernels().copy(from, {floats.data(), width(panel) * unit_bytes_, unit_bytes_}, depth_,
                      columns(panel), unit_bytes_);
  const Stream all = {floats.data(), -1};
  to_halves_(all, all, all, halves.data(), count);
  std::copy_n(halves.begin(), depth_ * width(panel) * stored_bytes_, to);
}

void Panels::pack_words(const std::byte* from, int64_t panel, int8_t* words, int32_t* sums) const {
  const std::byte flip{flip_to_signed(source_.dtype)};
  const int64_t rows = source_.shape.end()[-2];
  const int64_t count = columns(panel);
  const int64_t stride = source_.strides.back();
  std::fill_n(sums, width(panel), 0);
  for (int64_t k = 0; k < 4 * depth_; ++k) {
    const std::byte* row = from + std::min(k, rows) * source_.strides.end()[-2];
    int8_t* bytes = words + k / 4 * 4 * width(panel) + k % 4;
    for (int64_t column = 0; column < count; ++column) {
      const int8_t value = k < rows ? static_cast<int8_t>(row[column * stride] ^ flip) : int8_t{0};
      bytes[4 * column] = value;
      sums[column] += value;
    }
  }
}

int32_t Panels::bound_weights(int8_t* words, int64_t width, std::span<Excess> excesses) const {
  const auto weight = [&](int64_t k, int64_t column) -> int8_t& {
    return words[(k / 4 * width + column) * 4 + k % 4];
  };
  int32_t count = 0;
  for (int64_t step = 0; step < 4 * depth_; step += 8) {
    for (int64_t half = 0; half < 2 * width; ++half) {
      const int64_t column = half / 2;
      const int8_t* even = words + step * width + 2 * half;
      const int8_t* odd = even + 4 * width;
      const int sum = even[0] + even[1] + odd[0] + odd[1];
      const int size = std::abs(even[0]) + std::abs(even[1]) + std::abs(odd[0]) + std::abs(odd[1]);
      if (size + std::abs(sum) <= 2 * kWeightBound) continue;
      int low = -kWeightBound, high = kWeightBound;
      for (const int place : {0, 1, 4, 5}) {
        const int64_t k = step + half % 2 * 2 + place;
        const int kept = std::clamp<int>(weight(k, column), low, high);
        (kept < 0 ? low : high) -= kept;
        if (kept == weight(k, column)) continue;
        if (count == std::ssize(excesses)) return kUnbounded;
        excesses[count++] = {static_cast<int32_t>(k), static_cast<int16_t>(column),
                             static_cast<int16_t>(weight(k, column) - kept)};
      }
    }
  }
  for (const Excess& each : excesses.first(count)) weight(each.k, each.column) -= each.amount;
  return count;
}

TileFunction Panels::byte_product(const std::byte* packed, int64_t matrix, int64_t panel) const {
  if (excess_bytes_ == 0) return tiles_->bounds_weights ? nullptr : tiles_->multiply_bytes;
  const int32_t count = *reinterpret_cast<const int32_t*>(packed + excesses_offset(matrix, panel));
  if (count == kUnbounded) return nullptr;
  return count == kByTwos ? tiles_->multiply_by_twos : tiles_->multiply_bytes;
}

std::span<const Panels::Excess> Panels::excesses(const std::byte* packed, int64_t matrix,
                                                 int64_t panel) const {
  if (excess_bytes_ == 0) return {};
  const auto* count = reinterpret_cast<const int32_t*>(packed + excesses_offset(matrix, panel));
  return {reinterpret_cast<const Excess*>(count + 1), static_cast<size_t>(std::max(*count, 0))};
}

}  // namespace sanderling::cpu
