// Experts for many rows, which block_prepare.cu has put in their places as halves.
#include block_weights
#include block_places

struct alignas(16) Words : Lanes<u32, 8> {};
using Sums = Quad;

bool is_empty(u32 top) { return row_at(top) == kNoRow; }

Words left_piece(u32, u32 place, u32 number) {
  return number < $pieces ? static_cast<const Words*>($prepared)[place * $pieces + number] : Words();
}

Words right_piece(u32, u32 top, u32 column, u32 number) {
  const Piece piece = piece_at(expert_of(row_at(top)), column, number);
  Words words;
#pragma unroll
  for (u32 n = 0; n < 8; ++n) words[n] = as_halves(piece.level(2 * n) * piece.scale, piece.level(2 * n + 1) * piece.scale);
  return words;
}

void finish(u32, u32 place, u32 column, Quad sums) {
  const u32 row = row_at(place);
  if (row == kNoRow) return;
#if biased
  add_scaled(sums, 1, bias(expert_of(row), column));
#end
  y(row, column, sums);
}

#include product_matrices
