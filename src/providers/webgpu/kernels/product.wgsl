// What both forms of the matrix product share. tiling.h explains the sizes.
//
// The depth is counted in words: one number, or four bytes.
alias Sum = $sum_quad;
#if bytes
alias Words = vec4u;
#else
alias Words = Sum;
#end

const TILE_ROWS = ${down}u * $thread_rows;
const TILE_QUADS = ${across}u * $thread_quads;
const SLICE_DEPTH = 4u * $slice_quads;
const STEP_DEPTH = SLICE_DEPTH * $slices;

// Where a workgroup's tile starts.
struct Tile { batch: u32, split: u32, row: u32, column: u32, k: u32 }

fn tile_of(group: u32) -> Tile {
  let tiles_across = ($columns + 4u * TILE_QUADS - 1u) / (4u * TILE_QUADS);
  let tiles_down = ($rows + TILE_ROWS - 1u) / TILE_ROWS;
  let layer = group / tiles_across / tiles_down;
  let split = layer % $splits;
  return Tile(layer / $splits, split, group / tiles_across % tiles_down * TILE_ROWS,
              group % tiles_across * 4u * TILE_QUADS, split * $steps * STEP_DEPTH);
}

// Rows and columns past the end repeat the last ones, and are never stored.
fn row_in(tile: Tile, row: u32) -> u32 { return min(tile.row + row, $rows - 1u); }

fn column_in(tile: Tile, quad: u32) -> u32 {
  return min(tile.column + 4u * quad, ($columns - 1u) & ~3u);
}

fn store_in(tile: Tile, row: u32, quad: u32, sum: Sum) {
  let column = tile.column + 4u * quad;
  if (tile.row + row < $rows && column < $columns) {
    store(tile.batch * $splits + tile.split, tile.row + row, column, sum);
  }
}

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
fn load_a(batch: u32, row: u32, k: u32) -> Words {
#if ragged_depth
  if (k >= $depth) { return Words(); }
#end
  return a(batch, row, k);
}

// One word from each of four columns of b.
fn load_b(batch: u32, k: u32, column: u32) -> Words {
#if ragged_depth
  if (k >= $depth) { return Words(); }
#end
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
