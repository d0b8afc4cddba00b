// A workgroup writes one row of a product's input in its place, and each thread its own pieces.
#include block_input
#include block_places

void run(u32 place, u32 thread) {
  if (row_at(place) == kNoRow) return;
  const Input input = input_of(row_at(place), thread);
#pragma unroll
  for (u32 n = 0; n < 4 * $turns; ++n) {
    const u32 start = start_of(thread, n / 4, n % 4);
    if (start < $length) prepared(place, start, input.quads[n / 4][n % 4]);
  }
}
