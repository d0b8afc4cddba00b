// What all forms of the matrix product share. tiling.h explains the sizes.
//
// The depth is counted in words: one number, or four bytes.
alias Sum = $sum_quad;
#if bytes
alias Words = vec4u;
#else
alias Words = Sum;
#end

#if halves
alias Loaded = vec2u;
fn words_of(bits: Loaded) -> Words { return vec4f(unpack2x16float(bits.x), unpack2x16float(bits.y)); }
#else
alias Loaded = Words;
fn words_of(loaded: Loaded) -> Words { return loaded; }
#end

const TILE_ROWS = ${down}u * $thread_rows;
const TILE_QUADS = ${across}u * $thread_quads;
const TEAM_DEPTH = 4u * $team_quads;
const STEP_DEPTH = TEAM_DEPTH * $teams;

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

// Whether a thread's nth item is among `count`. The first test is settled when compiling.
fn has_item(thread: u32, n: u32, count: u32) -> bool {
  return (n + 1u) * $threads <= count || thread + n * $threads < count;
}

#if !bytes
// Four words along the depth of a.
fn load_a(batch: u32, row: u32, k: u32) -> Loaded {
#if ragged_depth
  if (k >= $depth) { return Loaded(); }
#end
  return a(batch, row, k);
}

#if !blocked
// One word from each of four columns of b.
fn load_b(batch: u32, k: u32, column: u32) -> Loaded {
#if ragged_depth
  if (k >= $depth) { return Loaded(); }
#end
  return b(batch, k, column);
}
#end
#end
