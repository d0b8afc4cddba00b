// A workgroup computes a tile of 64 by 64, and each thread 4 by 4 of that. In each step the threads
// stage 16 items of each row and column. An item is an element, or four signed bytes.
using Sum = $sum::Value;
static constexpr u32 kTile = 64, kStep = 16, kPerItem = $quantized ? 4 : 1;

// `element` gives the operand's value at some depth. Zeros follow the last.
template <class Element>
Sum item_of(u32 item, i32 middle, Element element) {
#if quantized
  u32 bytes = 0;
  for (u32 n = 0; n < 4; ++n) {
    if (4 * item + n < $depth) bytes |= u32(u8(element(4 * item + n) - middle)) << 8 * n;
  }
  return bytes;
#else
  return item < $depth ? element(item) : 0;
#end
}

void run(u32 group, u32 thread) {
  __shared__ Lanes<Sum, 4> lefts[kStep][kTile / 4 + 1], rights[kStep][kTile / 4];
  const u32 across = ($columns + kTile - 1) / kTile, down = ($rows + kTile - 1) / kTile;
  const u32 batch = group / across / down;
  const u32 top = group / across % down * kTile, edge = group % across * kTile;

  Sum sums[4][4] = {}, row_sums[4] = {}, column_sums[4] = {};
  for (u32 first = 0; first * kPerItem < $depth; first += kStep) {
    for (u32 job = thread; job < kStep * kTile; job += $threads) {
      const u32 row = job / kStep, column = job % kTile;
      lefts[job % kStep][row / 4][row % 4] = item_of(first + job % kStep, $a_middle, [&](u32 k) {
        return a(batch, Min(top + row, $rows - 1), k);
      });
      rights[job / kTile][column / 4][column % 4] = item_of(first + job / kTile, $b_middle, [&](u32 k) {
        return b(batch, k, Min(edge + column, $columns - 1));
      });
    }
    __syncthreads();
#pragma unroll
    for (u32 item = 0; item < kStep; ++item) {
      const auto left = lefts[item][thread / 16], right = rights[item][thread % 16];
      for (u32 i = 0; i < 4; ++i) {
#if quantized
        row_sums[i] = add_dot(left[i], 0x01010101, row_sums[i]);
        column_sums[i] = add_dot(right[i], 0x01010101, column_sums[i]);
        for (u32 j = 0; j < 4; ++j) sums[i][j] = add_dot(left[i], right[j], sums[i][j]);
#else
        for (u32 j = 0; j < 4; ++j) sums[i][j] = Add(sums[i][j], Mul(left[i], right[j]));
#end
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (u32 n = 0; n < 16; ++n) {
    const u32 i = n / 4, j = n % 4, row = top + thread / 16 * 4 + i, column = edge + thread % 16 * 4 + j;
    if (row >= $rows || column >= $columns) continue;
#if quantized
    const u32 left_zero = a_zero(batch, row) - $a_middle, right_zero = b_zero(batch, column) - $b_middle;
    sums[i][j] += left_zero * (right_zero * $depth - column_sums[j]) - right_zero * row_sums[i];
#end
    result(batch, row, column, $sum::wrap(sums[i][j]));
  }
}
