// A matrix product of halves, in which a subgroup multiplies small matrices at a time. As in
// product_staged.wgsl, the loads for one step are in flight while the step before it is multiplied.
// A workgroup computes a tile. Its threads stage the operands, and each subgroup sums a part.
#include product_tile
#include matrices

// An octet is eight halves. Each row has a spare one, which moves the next to other banks.
const STEP_OCTETS = STEP_DEPTH / 8u;
const TILE_OCTETS = TILE_QUADS / 2u;
const A_PITCH = STEP_OCTETS + 1u;
const B_START = TILE_ROWS * A_PITCH;
const KEPT_OCTETS = 0u;
// Sums are staged too: one row of matrices from each subgroup.
const SUMS_PITCH = TILE_QUADS + 1u;
const SUMS_ROWS = ${down}u * $matrix_rows;
const SUM_QUADS = SUMS_ROWS * SUMS_PITCH;

#if blocked
// Quantised weights lie in columns, and an item of them is a piece of sixteen.
#include block_codes
alias Item = Piece;
const STEP_PIECES = STEP_DEPTH / 16u;
const B_ITEMS = 4u * TILE_QUADS * STEP_PIECES;
const OPERAND_OCTETS = B_START + 4u * TILE_QUADS * A_PITCH;

fn fetch_item(tile: Tile, k: u32, item: u32) -> Item {
  return piece_at(0u, tile.column + item / STEP_PIECES, k / 16u + item % STEP_PIECES);
}

fn stage_item(item: u32, piece: Item) {
  let at = B_START + 2u * item + item / STEP_PIECES;
  let scale = scale_of(piece);
  stage_octet(at, octet_of(levels_of(piece, 0u) * scale, levels_of(piece, 1u) * scale));
  stage_octet(at + 1u, octet_of(levels_of(piece, 2u) * scale, levels_of(piece, 3u) * scale));
}

fn b_at(k: u32, column: u32) -> Right { return turned_at(B_START + column * A_PITCH + k / 8u, A_PITCH); }
#else
alias Item = vec4u;
const B_PITCH = TILE_OCTETS + 1u;
const B_ITEMS = STEP_DEPTH * TILE_OCTETS;
const OPERAND_OCTETS = B_START + STEP_DEPTH * B_PITCH;

fn fetch_item(tile: Tile, k: u32, item: u32) -> Item {
  let row = k + item / TILE_OCTETS;
  let quad = item % TILE_OCTETS * 2u;
  return vec4u(load_b(tile.batch, row, column_in(tile, quad)),
               load_b(tile.batch, row, column_in(tile, quad + 1u)));
}

fn stage_item(item: u32, octet: Item) { stage_octet(B_START + item + item / TILE_OCTETS, octet); }
fn b_at(k: u32, column: u32) -> Right { return right_at(B_START + k * B_PITCH + column / 8u, B_PITCH); }
#end

struct Share { a: array<vec4u, $a_loads>, b: array<Item, $b_loads> }

fn fetch(tile: Tile, k: u32, thread: u32) -> Share {
  var share: Share;
#for n in a_loads
  if (has_item(thread, $n, TILE_ROWS * STEP_OCTETS)) {
    let item = thread + $n * $threads;
    let row = row_in(tile, item / STEP_OCTETS);
    let first = k + item % STEP_OCTETS * 8u;
    share.a[$n] = vec4u(load_a(tile.batch, row, first), load_a(tile.batch, row, first + 4u));
  }
#end
#for n in b_loads
  if (has_item(thread, $n, B_ITEMS)) { share.b[$n] = fetch_item(tile, k, thread + $n * $threads); }
#end
  return share;
}

fn stage(share: Share, thread: u32) {
#for n in a_loads
  if (has_item(thread, $n, TILE_ROWS * STEP_OCTETS)) {
    let item = thread + $n * $threads;
    stage_octet(item + item / STEP_OCTETS, share.a[$n]);
  }
#end
#for n in b_loads
  if (has_item(thread, $n, B_ITEMS)) { stage_item(thread + $n * $threads, share.b[$n]); }
#end
}

// Stores the nth row of matrices of every subgroup.
fn store_sums(tile: Tile, n: u32, thread: u32) {
  for (var item = thread; item < SUMS_ROWS * TILE_QUADS; item += $threads) {
    let line = item / TILE_QUADS;
    let row = line / $matrix_rows * $thread_rows + n * $matrix_rows + line % $matrix_rows;
    store_in(tile, row, item % TILE_QUADS, staged_sums(item + line));
  }
}

fn run(group: u32, thread: u32, subgroup: u32) {
  let tile = tile_of(group);
  let y = subgroup / $across % $down;
  let x = subgroup % $across;
  let a_corner = y * $thread_rows * A_PITCH;

#for i in matrices_down
  #for j in matrices_across
  var sum${i}_$j = Sums();
  #end
#end
  var share = fetch(tile, tile.k, thread);
  for (var step = 1u; step <= $steps; step++) {
    stage(share, thread);
    workgroupBarrier();
    if (step < $steps) { share = fetch(tile, tile.k + step * STEP_DEPTH, thread); }
#for k in matrices_deep
  #for j in matrices_across
    let right${k}_$j = b_at($k * $matrix_depth, 4u * x * $thread_quads + $j * $matrix_columns);
  #end
  #for i in matrices_down
    let left${k}_$i = left_at(
        a_corner + $i * $matrix_rows * A_PITCH + $k * $matrix_depth / 8u, A_PITCH);
    #for j in matrices_across
    sum${i}_$j = multiply_add(left${k}_$i, right${k}_$j, sum${i}_$j);
    #end
  #end
#end
    workgroupBarrier();
  }

  let sums_corner = y * $matrix_rows * SUMS_PITCH + x * $thread_quads;
#for i in matrices_down
  #for j in matrices_across
  stage_sums(sums_corner + $j * $matrix_columns / 4u, SUMS_PITCH, sum${i}_$j);
  #end
  workgroupBarrier();
  store_sums(tile, $i, thread);
  workgroupBarrier();
#end
}
