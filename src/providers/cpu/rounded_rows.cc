#include "providers/cpu/rounded_rows.h"

namespace sanderling::cpu {

std::optional<RoundedRows> RoundedRows::of(const Spec& spec, const op::BlockMatMul& product) {
  if (!product.may_round || !spec.optimize || product.block % Strip::kLength != 0) return {};
  const RoundedRows rows(spec.operands[0].shape.back(), product.bits);
  if (!rows.products_.row || rows.depth_ == 0) return {};
  return rows;
}

RoundedRows::RoundedRows(int64_t depth, int bits)
    : products_(kernels_->products(bits)),
      depth_(depth),
      strips_(divide_up(depth, Strip::kLength)),
      bits_(bits) {}

bool RoundedRows::round(const float* source, int64_t row, int64_t rows, std::byte* all) const {
  const int64_t together = row < rows / kTileRows * kTileRows ? kTileRows : 1;
  Strip* first = reinterpret_cast<Strip*>(all) + (row - row % together) * strips_ + row % together;
  return kernels_->round_row(source, depth_, bits_, first, together);
}

void RoundedRows::multiply(const BlockPanel& panel, const std::byte* all, int64_t rows,
                           float* result, int64_t stride) const {
  for (int64_t row = 0; row < rows;) {
    const bool is_tile = row + kTileRows <= rows;
    (is_tile ? products_.tile : products_.row)(panel,
                                               reinterpret_cast<const Strip*>(all) + row * strips_,
                                               strips_, result + row * stride, stride);
    row += is_tile ? kTileRows : 1;
  }
}

}  // namespace sanderling::cpu
