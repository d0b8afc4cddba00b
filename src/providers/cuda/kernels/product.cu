// A workgroup computes a tile of 64 by 64, and each thread 4 by 4 of that. In each step the threads
// stage 16 elements of each row and column.
using Sum = $sum::Value;
static constexpr u32 kTile = 64, kStep = 16;

void run(u32 group, u32 thread) {
  __shared__ Lanes<Sum, 4> lefts[kStep][kTile / 4 + 1], rights[kStep][kTile / 4];
  const u32 across = ($columns + kTile - 1) / kTile, down = ($rows + kTile - 1) / kTile;
  const u32 batch = group / across / down;
  const u32 top = group / across % down * kTile, edge = group % across * kTile;

  Sum sums[4][4] = {};
  for (u32 first = 0; first < $depth; first += kStep) {
    for (u32 job = thread; job < kStep * kTile; job += $threads) {
      const u32 row = job / kStep, column = job % kTile;
      const u32 left_k = first + job % kStep, right_k = first + job / kTile;
      lefts[job % kStep][row / 4][row % 4] = left_k < $depth ? a(batch, Min(top + row, $rows - 1), left_k) : 0;
      rights[job / kTile][column / 4][column % 4] =
          right_k < $depth ? b(batch, right_k, Min(edge + column, $columns - 1)) : 0;
    }
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < kStep; ++k) {
      const auto left = lefts[k][thread / 16], right = rights[k][thread % 16];
      for (u32 i = 0; i < 4; ++i) {
        for (u32 j = 0; j < 4; ++j) sums[i][j] = Add(sums[i][j], Mul(left[i], right[j]));
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (u32 n = 0; n < 16; ++n) {
    const u32 i = n / 4, j = n % 4, row = top + thread / 16 * 4 + i, column = edge + thread % 16 * 4 + j;
    if (row < $rows && column < $columns) result(batch, row, column, $sum::wrap(sums[i][j]));
  }
}
