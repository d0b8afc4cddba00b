// A matrix product that reads its operands straight into registers: for few rows, few columns or a
// short depth, where threads have too little in common to repay workgroup memory.
#include product

#if sliced
var<workgroup> partials: array<array<Sum, $threads>, $thread_rows>;

// Slices add up in two stages: the first GATHERERS of them collect the rest, then each other.
const GATHERERS = min(${slices}u, 8u);

fn sum_of_slices(i: u32, thread: u32, count: u32, apart: u32) -> Sum {
  var total = partials[i][thread];
  for (var n = 1u; n < count; n++) { total += partials[i][thread + n * apart * $across]; }
  return total;
}
#end

fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let x = thread % $across;
  let slice = thread / $across % $slices;
  let y = thread / ($across * $slices);
  let column = column_in(tile, x);

  var sums: Sums;
  for (var step = 0u; step < $steps; step++) {
    // All loads come before the first use of any.
    var left: array<array<Words, $thread_rows>, $slice_quads>;
    var right: array<array<array<Words, 1>, 4>, $slice_quads>;
#for q in slice_quads
    let k$q = tile.k + step * STEP_DEPTH + 4u * (slice + $q * $slices);
  #for k in 4
    right[$q][$k][0] = words_of(load_b(tile.batch, k$q + $k, column));
  #end
  #for i in thread_rows
    left[$q][$i] = words_of(load_a(tile.batch, row_in(tile, y + $i * $down), k$q));
  #end
#end
#for q in slice_quads
    accumulate(&sums, left[$q], right[$q]);
#end
  }
#if bytes
  remove_zero_points(&sums, tile, slice, y, x);
#end

#if sliced
  #for i in thread_rows
  partials[$i][thread] = sums.quads[$i][0];
  #end
  workgroupBarrier();
  if (slice < GATHERERS) {
  #for i in thread_rows
    partials[$i][thread] = sum_of_slices($i, thread, $slices / GATHERERS, GATHERERS);
  #end
  }
  workgroupBarrier();
  for (var i = slice; i < $thread_rows; i += $slices) {
    store_in(tile, y + i * $down, x, sum_of_slices(i, thread - slice * $across, GATHERERS, 1u));
  }
#else
  #for i in thread_rows
  store_in(tile, y + $i * $down, x, sums.quads[$i][0]);
  #end
#end
}
