// One workgroup sorts the rows by expert, and starts each expert's on a new tile. Their order in a
// tile may vary, and bears on no result.
void run(u32, u32 thread) {
  // First each expert's count of rows, then its next free place.
  __shared__ u32 counters[$experts];
  const auto counter_of = [&](u32 row) { return &counters[Min<u64>(choices(row), $experts - 1)]; };
  for (u32 expert = thread; expert < $experts; expert += $threads) counters[expert] = 0;
  for (u32 place = thread; place < $places; place += $threads) order(place, ~0u);
  __syncthreads();
  for (u32 row = thread; row < $rows; row += $threads) atomicAdd(counter_of(row), 1);
  __syncthreads();
  for (u32 expert = 0, place = 0; thread == 0 && expert < $experts; ++expert) {
    place += (atomicExch(&counters[expert], place) + $tile_rows - 1) / $tile_rows * $tile_rows;
  }
  __syncthreads();
  for (u32 row = thread; row < $rows; row += $threads) order(atomicAdd(counter_of(row), 1), row);
}
