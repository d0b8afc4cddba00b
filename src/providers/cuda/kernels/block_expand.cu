// Decodes some columns of a BlockMatMul's weights for cuBLASLt. Each thread takes one piece.
#include slabs
#include block_weights

void compute(u32, u32 position, u32) {
  const u32 column = position / $pieces, number = position % $pieces;
  const Piece piece = piece_at(0, $first_column + column, number);
#pragma unroll
  for (u32 first = 0; first < 16; first += 4) {
    Quad quad;
    for (u32 lane = 0; lane < 4; ++lane) quad[lane] = piece.level(first + lane) * piece.scale;
    expanded(column, 16 * number + first, quad);
  }
}
