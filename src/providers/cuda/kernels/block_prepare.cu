// A workgroup writes one row of a BlockMatMul's input for cuBLASLt, and each thread its own pieces.
#include block_input

void run(u32 row, u32 thread) {
  const Input input = input_of(row, thread);
#pragma unroll
  for (u32 n = 0; n < 4 * $turns; ++n) {
    const u32 start = start_of(thread, n / 4, n % 4);
    if (start < $depth) prepared(row, start, input.quads[n / 4][n % 4]);
  }
}
