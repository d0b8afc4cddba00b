// Gives each thread one element or quad of [outer, position, inner] (gpu/slabs.h), in that order.
// The threads of a workgroup share nothing.
fn run(group: u32, thread: u32) {
  let id = group * $threads + thread;
  if (id >= $slab_threads) { return; }
  let row = id / $slab_columns;
  compute(row / $slab_positions, row % $slab_positions, id % $slab_columns * $width);
}
