#include "providers/cpu/rounded_rows.h"

namespace sanderling::cpu {

std::optional<RoundedRows> RoundedRows::of(const Spec& spec, const op::BlockMatMul& product) {
  if (!product.may_round || !spec.optimize || product.block % Strip::kLength != 0) return {};
  const RoundedRows rows(spec.operands[0].shape.back(), product.bits);
  if (rows.products_.empty() || rows.depth_ == 0) return {};
  return rows;
}

RoundedRows::RoundedRows(int64_t depth, int bits)
    : products_(kernels_->products(bits)),
      depth_(depth),
      strips_(divide_up(depth, Strip::kLength)),
      bits_(bits) {}

bool RoundedRows::round(const float* source, int64_t row, int64_t rows, std::byte* all) const {
  auto product = products_.begin();
  int64_t start = 0;
  for (; row >= rows - (rows - start) % product->rows; ++product) {
    start = rows - (rows - start) % product->rows;
  }
  const int64_t place = (row - start) % product->rows;
  Strip* first = reinterpret_cast<Strip*>(all) + (row - place) * strips_ + place;
  return kernels_->round_row(source, depth_, bits_, first, product->rows);
}

void RoundedRows::multiply(const BlockPanel& panel, const std::byte* all, int64_t rows,
                           float* result, int64_t stride) const {
  int64_t row = 0;
  for (const auto& [together, multiply] : products_) {
    const int64_t count = (rows - row) / together * together;
    if (count == 0) continue;
    multiply(panel, reinterpret_cast<const Strip*>(all) + row * strips_, count, strips_,
             result + row * stride, stride);
    row += count;
  }
}

}  // namespace sanderling::cpu
