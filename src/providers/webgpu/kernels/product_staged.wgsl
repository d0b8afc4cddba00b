// A matrix product whose operands pass through workgroup memory. The loads for one step are in
// flight while the step before it is multiplied. A workgroup computes a tile. Each thread loads a
// share of the operands, and sums a few rows by a few quads over its team's part of the step.
#include product

// Nested arrays leave only the thread's own position to be bounds-checked, and that only once.
struct Strip {
  rows: array<array<Words, $down>, $thread_rows>,
  // Threads that store neighbouring strips then meet different banks.
  padding: array<Words, $a_padding>,
}
alias RowOfB = array<array<Words, $across>, $thread_quads>;
var<workgroup> a_tile: array<array<Strip, $team_quads>, $teams>;
var<workgroup> b_tile: array<array<RowOfB, $b_rows>, $teams>;

const STEP_QUADS = STEP_DEPTH / 4u;

// One thread's share of a step's operands.
struct Share { a: array<Loaded, $a_loads>, b: array<Loaded, $b_loads> }

fn fetch(tile: Tile, k: u32, thread: u32) -> Share {
  var share: Share;
#for n in a_loads
  if (has_item(thread, $n, TILE_ROWS * STEP_QUADS)) {
    let item = thread + $n * $threads;
    share.a[$n] = load_a(tile.batch, row_in(tile, item / STEP_QUADS), k + item % STEP_QUADS * 4u);
  }
#end
#for n in b_loads
  if (has_item(thread, $n, STEP_DEPTH * TILE_QUADS)) {
    let item = thread + $n * $threads;
    share.b[$n] = load_b(tile.batch, k + item / TILE_QUADS, column_in(tile, item % TILE_QUADS));
  }
#end
  return share;
}

fn stage(share: Share, thread: u32) {
#for n in a_loads
  if (has_item(thread, $n, TILE_ROWS * STEP_QUADS)) {
    let row = (thread + $n * $threads) / STEP_QUADS;
    let k = (thread + $n * $threads) % STEP_QUADS;
    a_tile[k / $team_quads][k % $team_quads].rows[row / $down][row % $down] =
        words_of(share.a[$n]);
  }
#end
#for n in b_loads
  if (has_item(thread, $n, STEP_DEPTH * TILE_QUADS)) {
    let k = (thread + $n * $threads) / TILE_QUADS;
    let quad = (thread + $n * $threads) % TILE_QUADS;
    b_tile[k / TEAM_DEPTH][k % TEAM_DEPTH][quad / $across][quad % $across] =
        words_of(share.b[$n]);
  }
#end
}

#if has_teams
// Teams add up their sums in b's tile.
fn store_total(tile: Tile, item: u32) {
  let row = item / TILE_QUADS;
  let quad = item % TILE_QUADS;
  var total = Sum(0);
#for s in teams
  total += Sum(b_tile[$s][row][quad / $across][quad % $across]);
#end
  store_in(tile, row, quad, total);
}
#end

fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let team = thread / ($down * $across) % $teams;
  // Each four threads form a square, so that every read of the tiles is shared by two of them.
  let x = thread / 2u % $across;
  let y = (thread / (2u * $across) * 2u + thread % 2u) % $down;

  var sums: Sums;
#if fetches_ahead
  var share = fetch(tile, tile.k, thread);
#end
  rehearse(tile, thread);
  for (var step = 1u; step <= $steps; step++) {
#if fetches_ahead
    stage(share, thread);
    workgroupBarrier();
    if (step < $steps) { share = fetch(tile, tile.k + step * STEP_DEPTH, thread); }
#else
    stage(fetch(tile, tile.k + (step - 1u) * STEP_DEPTH, thread), thread);
    workgroupBarrier();
#end
    var left: array<Words, $thread_rows>;
    var right: array<array<Words, $thread_quads>, 4>;
#for q in team_quads
  #for i in thread_rows
    left[$i] = a_tile[team][$q].rows[$i][y];
  #end
  #for k in 4
    #for j in thread_quads
    right[$k][$j] = b_tile[team][4 * $q + $k][$j][x];
    #end
  #end
    accumulate(&sums, left, right);
#end
    workgroupBarrier();
  }
#if bytes
  remove_zero_points(&sums, tile, team, y, x);
#end

#if has_teams
  #for i in thread_rows
    #for j in thread_quads
  b_tile[team][y + $i * $down][$j][x] = Words(sums.quads[$i][$j]);
    #end
  #end
  workgroupBarrier();
  #for n in stores
  if (has_item(thread, $n, TILE_ROWS * TILE_QUADS)) { store_total(tile, thread + $n * $threads); }
  #end
#else
  store_sums(&sums, tile, y, x);
#end
}
