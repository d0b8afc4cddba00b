// Gives each thread one element or quad of [outer, position, inner] (gpu/slabs.h), in that order.
// The threads of a workgroup share nothing.
void run(u32 group, u32 thread) {
  const u32 id = group * $threads + thread;
  if (id >= $slab_threads) return;
  const u32 row = id / $slab_columns;
  compute(row / $slab_positions, row % $slab_positions, id % $slab_columns * $width);
}
