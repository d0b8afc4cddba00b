// A matrix product of halves, in which a subgroup multiplies small matrices at a time. As in
// product_staged.wgsl, the loads for one step are in flight while the step before it is multiplied.
// A workgroup computes a tile. Its threads stage the operands, and each subgroup sums a part of the
// tile over its team's part of the step.
#include product_tile
#include matrices

// An octet is eight halves. Each row has a spare one, which moves the next to other banks.
const STEP_OCTETS = STEP_DEPTH / 8u;
const TILE_OCTETS = TILE_QUADS / 2u;
const A_PITCH = STEP_OCTETS + 1u;
const B_START = TILE_ROWS * A_PITCH;
const KEPT_OCTETS = 0u;
// With two stages, a step is staged while slower subgroups still read the one before.
const OPERAND_OCTETS = $stages * STAGE_OCTETS;
// Sums are staged too, in each round a few matrices from every subgroup.
const MATRIX_QUADS = ${matrix_columns}u / 4u;
const ROUND_ROWS = ${down}u * $matrix_rows;
const ROUND_QUADS = $round_matrices * $across * MATRIX_QUADS;
const ROUNDS_ACROSS = TILE_QUADS / ROUND_QUADS;
const SUM_PITCH = ROUND_QUADS + 1u;
const SUM_QUADS = $teams * ROUND_ROWS * SUM_PITCH;

fn octet_of_a(batch: u32, row: u32, k: u32) -> vec4u {
  if (is_past_depth(k)) { return vec4u(); }
#if a_in_quads
  if (is_past_depth(k + 4u)) { return vec4u(a(batch, row, k), 0u, 0u); }
  return vec4u(a(batch, row, k), a(batch, row, k + 4u));
#else
  return a(batch, row, k);
#end
}

#if blocked
// Block weights lie in columns, and an item of them is a piece of sixteen.
#include block_weights
#include block_places
alias Item = Piece;
const STEP_PIECES = STEP_DEPTH / 16u;
const B_ITEMS = 4u * TILE_QUADS * STEP_PIECES;
const STAGE_OCTETS = B_START + 4u * TILE_QUADS * A_PITCH;

fn fetch_item(tile: Tile, k: u32, item: u32) -> Item {
  return piece_at(expert_of(row_at(tile.row)), tile.column + item / STEP_PIECES, k / 16u + item % STEP_PIECES);
}

fn stage_item(start: u32, item: u32, piece: Item) {
  let at = start + 2u * item + item / STEP_PIECES;
  let scale = scale_of(piece);
  stage_octet(at, octet_of(levels_of(piece, 0u) * scale, levels_of(piece, 1u) * scale));
  stage_octet(at + 1u, octet_of(levels_of(piece, 2u) * scale, levels_of(piece, 3u) * scale));
}

fn b_at(start: u32, k: u32, column: u32) -> Right { return turned_at(start + column * A_PITCH + k / 8u, A_PITCH); }

  #if sorted
fn store(batch: u32, place: u32, column: u32, sums: vec4f) {
  let row = row_at(place);
  if (row != NO_ROW) { result(batch, row, column, with_bias(sums, expert_of(row), column)); }
}
  #end
#else
alias Item = vec4u;
const B_PITCH = TILE_OCTETS + 1u;
const B_ITEMS = STEP_DEPTH * TILE_OCTETS;
const STAGE_OCTETS = B_START + STEP_DEPTH * B_PITCH;

fn fetch_item(tile: Tile, k: u32, item: u32) -> Item {
  let row = k + item / TILE_OCTETS;
  if (is_past_depth(row)) { return vec4u(); }
  return b(tile.batch, row, column_in(tile, item % TILE_OCTETS * 2u) & ~7u);
}

fn stage_item(start: u32, item: u32, octet: Item) { stage_octet(start + item + item / TILE_OCTETS, octet); }
fn b_at(start: u32, k: u32, column: u32) -> Right { return right_at(start + k * B_PITCH + column / 8u, B_PITCH); }
#end

struct Share { a: array<vec4u, $a_loads>, b: array<Item, $b_loads> }

fn fetch(tile: Tile, k: u32, thread: u32) -> Share {
  var share: Share;
#for n in a_loads
  if (has_item(thread, $n, TILE_ROWS * STEP_OCTETS)) {
    let item = thread + $n * $threads;
    share.a[$n] = octet_of_a(tile.batch, row_in(tile, item / STEP_OCTETS), k + item % STEP_OCTETS * 8u);
  }
#end
#for n in b_loads
  if (has_item(thread, $n, B_ITEMS)) { share.b[$n] = fetch_item(tile, k, thread + $n * $threads); }
#end
  return share;
}

fn stage(start: u32, share: Share, thread: u32) {
#for n in a_loads
  if (has_item(thread, $n, TILE_ROWS * STEP_OCTETS)) {
    let item = thread + $n * $threads;
    stage_octet(start + item + item / STEP_OCTETS, share.a[$n]);
  }
#end
#for n in b_loads
  if (has_item(thread, $n, B_ITEMS)) { stage_item(start + B_START, thread + $n * $threads, share.b[$n]); }
#end
}

// The subgroups of a team take the tile's matrices in turn, so those of one round lie side by side.
fn store_sums(tile: Tile, round: u32, thread: u32) {
#for n in stores
  if (has_item(thread, $n, ROUND_ROWS * ROUND_QUADS)) {
    let row = (thread + $n * $threads) / ROUND_QUADS;
    let quad = (thread + $n * $threads) % ROUND_QUADS;
    var total = staged_sums(row * SUM_PITCH + quad);
  #for team in other_teams
    total += staged_sums((($team + 1u) * ROUND_ROWS + row) * SUM_PITCH + quad);
  #end
    store_in(tile, round / ROUNDS_ACROSS * ROUND_ROWS + row, round % ROUNDS_ACROSS * ROUND_QUADS + quad, total);
  }
#end
}

fn run(group: u32, thread: u32, subgroup: u32) {
  let tile = tile_of(group);
#if blocked
  if (row_at(tile.row) == NO_ROW) { return; }
#end
  let x = subgroup % $across;
  let y = subgroup / $across % $down;
  let team = subgroup / ($across * $down) % $teams;

#for i in matrices_down
  #for j in matrices_across
  var sum${i}_$j = Sums();
  #end
#end
  var share = fetch(tile, tile.k, thread);
  rehearse(tile, thread);
  for (var step = 1u; step <= $steps; step++) {
    let start = step % $stages * STAGE_OCTETS;
    stage(start, share, thread);
    workgroupBarrier();
    // To load the last step again costs less than a branch.
    share = fetch(tile, tile.k + min(step, $steps - 1u) * STEP_DEPTH, thread);
#for n in matrices_deep
    let k$n = team * TEAM_DEPTH + $n * $matrix_depth;
  #for i in matrices_down
    let left${n}_$i = left_at(start + ($i * $down + y) * $matrix_rows * A_PITCH + k$n / 8u, A_PITCH);
  #end
  #for j in matrices_across
    let right${n}_$j = b_at(start + B_START, k$n, ($j * $across + x) * $matrix_columns);
    #for i in matrices_down
    sum${i}_$j = multiply_add(left${n}_$i, right${n}_$j, sum${i}_$j);
    #end
  #end
#end
    if ($stages == 1) { workgroupBarrier(); }
  }

  let own_sums = (team * ROUND_ROWS + y * $matrix_rows) * SUM_PITCH + x * MATRIX_QUADS;
  // As a loop, the epilogue is compiled and fetched only once.
  for (var round = 0u; round < $matrices_down * ROUNDS_ACROSS; round++) {
    workgroupBarrier();
#for i in matrices_down
  #for j in matrices_across
    if (round == $i * ROUNDS_ACROSS + $j / $round_matrices) {
      stage_sums(own_sums + $j % $round_matrices * $across * MATRIX_QUADS, SUM_PITCH, sum${i}_$j);
    }
  #end
#end
    workgroupBarrier();
    store_sums(tile, round, thread);
  }
}
