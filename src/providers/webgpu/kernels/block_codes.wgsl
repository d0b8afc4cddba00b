// Quantised weights. A piece is the codes of some neighbours in one column and block.
const BITS = ${bits}u;
const MIDDLE = 1u << (BITS - 1u);
const PIECES_IN_BLOCK = ${block}u / $piece;
const PIECES = PIECES_IN_BLOCK * $blocks;

// Nothing here is computed from what is loaded, so that a thread can go on while it comes.
struct Piece {
  words: array<$words_type, $piece_loads>,
  scale_bits: u32,
  scale_shift: u32,
#if zero_points
  zero: f32,
#end
}

// One past the end of either axis repeats the last.
fn piece_at(expert: u32, column: u32, number: u32) -> Piece {
  let index = (expert * $columns + min(column, $columns - 1u)) * PIECES + min(number, PIECES - 1u);
  let block = index / PIECES_IN_BLOCK;
  var piece: Piece;
#for n in piece_loads
  piece.words[$n] = $codes[index * $piece_loads + $n];
#end
  piece.scale_bits = $scales[block / $scales_in_word];
  piece.scale_shift = block % $scales_in_word * 16u;
#if zero_points
  piece.zero = f32(zeros(block));
#end
  return piece;
}

fn scale_of(piece: Piece) -> f32 {
  let bits = piece.scale_bits >> piece.scale_shift;
  return $decoded_scale;
}

fn word_of(piece: Piece, n: u32) -> u32 { return piece.words[n / 4u][n % 4u]; }

fn zero_of(piece: Piece) -> f32 {
#if zero_points
  return piece.zero;
#else
  return f32(MIDDLE);
#end
}

// A code less its zero point. It is put where a float's last place is worth 1, which is much quicker
// than converting it. Each half of a word gets the bits of all such exponents, so one mask does that.
fn level_of(piece: Piece, n: u32) -> f32 {
  let half = ((word_of(piece, n * BITS / 32u) >> ((n * BITS) & 16u)) & 0xffffu) | (0x9eu << 23u);
  let shift = n * BITS % 16u;
  let base = (150u - shift) << 23u;
  let raised = float_of(half & (base | ((2u * MIDDLE - 1u) << shift)));
#if fractional_zeros
  return (raised - float_of(base)) - zero_of(piece);
#else
  return raised - (float_of(base) + zero_of(piece));
#end
}

fn levels_of(piece: Piece, quad: u32) -> vec4f {
  return vec4f(level_of(piece, 4u * quad), level_of(piece, 4u * quad + 1u),
               level_of(piece, 4u * quad + 2u), level_of(piece, 4u * quad + 3u));
}
