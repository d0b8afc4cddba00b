// What the matrix products share in which each thread has sums of its own.
#include product_tile

// A thread's part of the tile: rows `down` apart, and quads `across` apart.
struct Sums {
  quads: array<array<Sum, $thread_quads>, $thread_rows>,
#if bytes
  of_a: array<i32, $thread_rows>,
  of_b: array<Sum, $thread_quads>,
#end
}

#if bytes
#include product_bytes
#else
// Four words along the depth of a.
fn load_a(batch: u32, row: u32, k: u32) -> Loaded {
  if (is_past_depth(k)) { return Loaded(0); }
  return a(batch, row, k);
}

// One word from each of four columns of b.
fn load_b(batch: u32, k: u32, column: u32) -> Loaded {
  if (is_past_depth(k)) { return Loaded(0); }
  return b(batch, k, column);
}
#end

// Adds four words of depth. Every index is a constant, which keeps the arrays in registers.
fn accumulate(sums: ptr<function, Sums>, left: array<Words, $thread_rows>,
              right: array<array<Words, $thread_quads>, 4>) {
#for k in 4
  #for i in thread_rows
    #for j in thread_quads
      #if bytes
  (*sums).quads[$i][$j] += dot_bytes(left[$i][$k], right[$k][$j]);
      #else
  (*sums).quads[$i][$j] += left[$i][$k] * right[$k][$j];
      #end
    #end
  #end
#end
#if bytes
  add_operands(sums, left, right);
#end
}

fn store_sums(sums: ptr<function, Sums>, tile: Tile, y: u32, x: u32) {
#if bytes
  // Their epilogues are long, so one row's is compiled. The other rows move up into its registers.
  for (var i = unseen_zero; i < $thread_rows; i++) {
  #for j in thread_quads
    store_in(tile, y + i * $down, x + $j * $across, (*sums).quads[0][$j]);
  #end
  #for i in thread_rows
    (*sums).quads[$i] = (*sums).quads[($i + 1) % $thread_rows];
  #end
  }
#else
  #for i in thread_rows
    #for j in thread_quads
  store_in(tile, y + $i * $down, x + $j * $across, (*sums).quads[$i][$j]);
    #end
  #end
#end
}
