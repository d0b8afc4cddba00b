// The weights of a BlockMatMul or an ExpertMatMul, in pieces of some neighbours in one column.
// A weight is its level times its piece's scale.
#if quantized
#include block_codes
#else
alias Piece = array<vec4f, $piece_quads>;

// A column past the end repeats the last.
fn piece_at(expert: u32, column: u32, number: u32) -> Piece {
  var piece: Piece;
  #for j in piece_quads
  let k$j = number * $piece + 4u * $j;
  if (k$j < $depth) { piece[$j] = floats(expert, min(column, $columns - 1u), k$j); }
  #end
  return piece;
}

fn scale_of(piece: Piece) -> f32 { return 1.0; }
fn levels_of(piece: Piece, quad: u32) -> vec4f { return piece[quad]; }
#end

fn expert_of(row: u32) -> u32 {
#if experts
  return min(choices(row).x, $experts - 1u);
#else
  return 0u;
#end
}

fn with_bias(sums: vec4f, expert: u32, column: u32) -> vec4f {
#if biased
  return sums + bias(expert, column);
#else
  return sums;
#end
}
