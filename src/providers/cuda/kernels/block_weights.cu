// The weights of a BlockMatMul. A piece is the codes of 16 neighbours in one column.
static constexpr u32 kBits = $bits, kMiddle = 1 << (kBits - 1);
static constexpr u32 kStoredPieces = $pieces_in_block * $blocks;

struct alignas(2 * kBits) Codes {
  u32 words[kBits / 2];
};

struct Piece {
  Codes codes;
  f32 scale, zero;

  // A code less its zero point. It is put where a float's last place is worth 1, which is much
  // quicker than converting it.
  f32 level(u32 n) const {
    const u32 half = codes.words[n * kBits / 32] >> (n * kBits & 16), shift = n * kBits % 16;
    const u32 base = (150 - shift) << 23;
    const f32 raised = bit_cast<f32>(masked_or(half, (2 * kMiddle - 1) << shift, base));
    return $fractional_zeros ? (raised - bit_cast<f32>(base)) - zero : raised - (bit_cast<f32>(base) + zero);
  }
};

// One past the end of either axis repeats the last.
Piece piece_at(u32 column, u32 number) {
  column = Min<u32>(column, $columns - 1);
  number = Min(number, kStoredPieces - 1);
  Piece piece = {static_cast<const Codes*>($codes)[column * kStoredPieces + number],
                 scales(column, number / $pieces_in_block), kMiddle};
#if zero_points
  piece.zero = zeros(column, number / $pieces_in_block);
#end
  return piece;
}
