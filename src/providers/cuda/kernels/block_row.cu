// A workgroup multiplies one row by a few columns, and each thread a few pieces of the depth.
// Constant weights are on their way before the kernel in front has ended.
#include block_input
#include block_weights

static constexpr u32 kOwnColumns = $own_columns;

void run(u32 group, u32 thread) {
  __shared__ f32 sums[kWarps][kOwnColumns];
  const u32 row = group % $rows, first = group / $rows * kOwnColumns;
  const u32 expert = expert_of(row);
  Piece pieces[kOwnColumns][$turns];
#pragma unroll
  for (u32 n = 0; n < kOwnColumns * $turns; ++n) {
    pieces[n / $turns][n % $turns] = piece_at(expert, first + n / $turns, thread + n % $turns * $threads);
  }
#if starts_early
  wait_for_previous_kernel();
#end
  const Input input = input_of(row, thread);

#pragma unroll
  for (u32 column = 0; column < kOwnColumns; ++column) {
    f32 sum = 0;
#pragma unroll
    for (u32 turn = 0; turn < $turns; ++turn) {
      const Piece& piece = pieces[column][turn];
      f32 product = 0;
#pragma unroll
      for (u32 n = 0; n < 16; ++n) product += piece.level(n) * input.quads[turn][n / 4][n % 4];
      sum += piece.scale * product;
    }
    sum = sum_among<kWarp>(sum);
    if (thread % kWarp == 0) sums[thread / kWarp][column] = sum;
  }
  __syncthreads();

  if (thread >= kOwnColumns || first + thread >= $columns) return;
  f32 sum = 0;
  for (const auto& warp : sums) sum += warp[thread];
#if biased
  sum += bias(expert, first + thread);
#end
  y(row, first + thread, sum);
}
