// A product of bytes or halves on the tensor cores. Both operands lie along the depth, and any order
// of it will do if they agree, so each lane loads whole pieces of 16 elements straight into its registers.
// A warp sums 32 columns of a tile, over its team's share of the pieces. The including file defines
//
//   Words, the bits of a piece; and Sums, a quad
//   left_piece(batch, row, number) and right_piece(batch, top, column, number), zero past the depth
//   is_empty(top), for the tile that starts at that row
//   finish(batch, row, column, Sums)
#include matrices

static constexpr u32 kPairs = $tile_rows / 16, kTileColumns = 32 * $across;

void run(u32 group, u32 thread) {
  const u32 across = ($columns + kTileColumns - 1) / kTileColumns, down = ($rows + $tile_rows - 1) / $tile_rows;
  const u32 lane = thread % kWarp, warp = thread / kWarp, team = warp / $across, g = lane / 4, t = lane % 4;
  const u32 batch = group / across / down, top = group / across % down * $tile_rows;
  const u32 edge = group % across * kTileColumns + warp % $across * 32;
  if (is_empty(top)) return;

  Sums sums[kPairs][4] = {}, row_sums[kPairs] = {}, column_sums[4] = {};
#pragma unroll 2
  for (u32 first = 4 * team; 16 * first < $depth; first += 4 * $teams) {
    Words lefts[2 * kPairs], rights[4];
#pragma unroll
    for (u32 i = 0; i < 2 * kPairs; ++i) lefts[i] = left_piece(batch, Min(top + 8 * i + g, $rows - 1), first + t);
    // In this order of the columns, a lane ends up with eight neighbours.
#pragma unroll
    for (u32 j = 0; j < 4; ++j) {
      rights[j] = right_piece(batch, top, Min(edge + g / 2 * 8 + 2 * j + g % 2, $columns - 1), first + t);
    }
#pragma unroll
    for (u32 n = 0; n < sizeof(Words) * kPairs; ++n) {
      const u32 word = n / (4 * kPairs), i = n / 4 % kPairs, j = n % 4;
      add_product(sums[i][j], lefts[2 * i][word], lefts[2 * i + 1][word], rights[j][word]);
#if bytes
      if (j == 0) add_product(row_sums[i], lefts[2 * i][word], lefts[2 * i + 1][word], kOnes);
      if (i == 0) add_product(column_sums[j], kOnes, kOnes, rights[j][word]);
#end
    }
  }

  const auto row_of = [&](u32 quad) { return top + quad / 2 * 8 + g; };
  const auto column_of = [&](u32 quad) { return edge + 8 * t + quad % 2 * 4; };
  __shared__ Sums exchange[4 * kPairs][$threads];
#pragma unroll
  for (u32 quad = 0; quad < 4 * kPairs; ++quad) {
    Sums total;
#pragma unroll
    for (u32 n = 0; n < 4; ++n) {
      const u32 i = quad / 4, j = quad % 2 * 2 + n / 2, at = quad / 2 % 2 * 2 + n % 2;
      total[n] = sums[i][j][at];
#if bytes
      const u32 left_zero = a_zero(batch, Min(row_of(quad), $rows - 1)) - $a_middle;
      const u32 right_zero = b_zero(batch, Min(column_of(quad) + n, $columns - 1)) - $b_middle;
      total[n] += left_zero * (right_zero * (team == 0 ? $depth : 0) - column_sums[j][at]) - right_zero * row_sums[i][at];
#end
    }
    exchange[quad][thread] = total;
  }
#if has_teams
  __syncthreads();
#end
  // As a loop, the epilogue is compiled only once.
#pragma unroll 1
  for (u32 quad = team; quad < 4 * kPairs; quad += $teams) {
    Sums total = {};
    for (u32 other = thread % ($across * kWarp); other < $threads; other += $across * kWarp) {
      for (u32 n = 0; n < 4; ++n) total[n] += exchange[quad][other][n];
    }
    if (row_of(quad) < $rows && column_of(quad) < $columns) finish(batch, row_of(quad), column_of(quad), total);
  }
}
