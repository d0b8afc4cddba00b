// The weights of a BlockMatMul or an ExpertMatMul. A piece is 16 neighbours in one column.
u32 expert_of(u32 row) {
#if experts
  return Min<u64>(choices(row), $experts - 1);
#else
  return 0;
#end
}

#if quantized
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
Piece piece_at(u32 expert, u32 column, u32 number) {
  column = expert * $columns + Min<u32>(column, $columns - 1);
  number = Min(number, kStoredPieces - 1);
  Piece piece = {static_cast<const Codes*>($codes)[column * kStoredPieces + number],
                 scales(column, number / $pieces_in_block), kMiddle};
#if zero_points
  piece.zero = zeros(column, number / $pieces_in_block);
#end
  return piece;
}
#else
struct Piece {
  Quad quads[4];
  static constexpr f32 scale = 1;
  f32 level(u32 n) const { return quads[n / 4][n % 4]; }
};

Piece piece_at(u32 expert, u32 column, u32 number) {
  Piece piece = {};
#pragma unroll
  for (u32 quad = 0; quad < 4; ++quad) {
    const u32 k = 16 * number + 4 * quad;
    if (k < $depth) piece.quads[quad] = floats(expert, Min<u32>(column, $columns - 1), k);
  }
  return piece;
}
#end
