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

// Rows and columns past the end repeat the last ones. Such rows are even stored, as that saves a branch.
fn row_in(tile: Tile, row: u32) -> u32 { return min(tile.row + row, $rows - 1u); }

fn column_in(tile: Tile, quad: u32) -> u32 {
  return min(tile.column + 4u * quad, ($columns - 1u) & ~3u);
}

fn store_in(tile: Tile, row: u32, quad: u32, sum: Sum) {
  let column = tile.column + 4u * quad;
  if ($ragged_columns == 0 || column < $columns) {
    store(tile.batch * $splits + tile.split, row_in(tile, row) + unseen_zero, column, sum);
  }
}

// Loads what the epilogue will need, and stores nothing. Those loads then run beside the first of the
// operands, where at the end each would wait by itself. They go into `unseen_zero`, so that they stay.
fn rehearse(tile: Tile, thread: u32) {
#if has_interlude
  is_rehearsal = true;
  for (var quad = thread * $line_quads; quad < TILE_ROWS * TILE_QUADS; quad += $threads * $line_quads) {
    store(tile.batch, row_in(tile, quad / TILE_QUADS), column_in(tile, quad % TILE_QUADS), Sum(0));
  }
  is_rehearsal = false;
#end
}

fn is_past_depth(k: u32) -> bool { return $ragged_depth == 1 && k >= $depth; }

// Whether a thread's nth item is among `count`. The first test is settled when compiling.
fn has_item(thread: u32, n: u32, count: u32) -> bool {
  return (n + 1u) * $threads <= count || thread + n * $threads < count;
}
