// A product of many rows. A step decodes some strips of the weights into workgroup memory, as
// floats or bytes like those of block_strips.wgsl, while the loads for the next are in flight.
// A workgroup computes a tile, and a thread a few of its rows by a few quads.
#include block_weights
#include block_places

alias Unit = $unit_type;
const TILE_ROWS = ${down}u * $thread_rows;
const TILE_QUADS = ${across}u * $thread_quads;
const TILE_COLUMNS = 4u * TILE_QUADS;

// A thread's rows are `down` apart, and its quads of columns `across` apart.
struct StripOfRows {
  units: array<array<array<Unit, $down>, $thread_rows>, $strip_units>,
#if bytes
  scales: array<array<f32, $thread_rows>, $down>,
#end
}
struct StripOfColumns {
  units: array<array<array<array<Unit, $across>, $thread_quads>, 4>, $strip_units>,
#if bytes
  scales: array<array<array<f32, 4>, $across>, $thread_quads>,
#end
}
var<workgroup> a_tile: array<StripOfRows, $step_strips>;
var<workgroup> b_tile: array<StripOfColumns, $step_strips>;

struct RowStrip { units: array<Unit, $strip_units>, scale: f32 }
struct Share { a: array<RowStrip, $a_loads>, b: array<Piece, $b_loads> }

// Whether a thread's nth item is among those of a step. The first test is settled when compiling.
fn has_item(thread: u32, n: u32, lines: u32) -> bool {
  return (n + 1u) * $threads <= lines * $step_strips || thread + n * $threads < lines * $step_strips;
}

// Rows past the end repeat the last, and are never stored. Strips past the end have zeros.
fn fetch(expert: u32, first_row: u32, first_column: u32, first_strip: u32, thread: u32) -> Share {
  var share: Share;
#for n in a_loads
  if (has_item(thread, $n, TILE_ROWS)) {
    let row = min(first_row + (thread + $n * $threads) % TILE_ROWS, $places - 1u);
    let strip = first_strip + (thread + $n * $threads) / TILE_ROWS;
  #for u in strip_units
    share.a[$n].units[$u] = unit(strip * $strip_units + $u, row, 0u);
  #end
  #if bytes
    share.a[$n].scale = strip_scale(strip, row);
  #end
  }
#end
#for n in b_loads
  if (has_item(thread, $n, TILE_COLUMNS)) {
    let item = thread + $n * $threads;
    let column = item % TILE_QUADS * 4u + item / TILE_QUADS % 4u;
    share.b[$n] = piece_at(expert, first_column + column, first_strip + item / TILE_COLUMNS);
  }
#end
  return share;
}

#if bytes
// One field of each byte of a word, less the zero point.
fn bytes_of(piece: Piece, n: u32) -> u32 {
  const FIELDS = 8u / BITS;
  const ONES = 0x01010101u;
  let codes = (word_of(piece, n / FIELDS) >> (n % FIELDS * BITS)) & (ONES * (2u * MIDDLE - 1u));
  let zero = u32(zero_of(piece));
  return (codes + ONES * (128u - zero)) ^ (ONES * 128u);
}

fn unit_of(piece: Piece, u: u32) -> Unit {
  return Unit(bytes_of(piece, 4u * u), bytes_of(piece, 4u * u + 1u), bytes_of(piece, 4u * u + 2u),
              bytes_of(piece, 4u * u + 3u));
}

// Integers that are added to the bits of this float add to its value, which spares a conversion.
const BASE = 0x1.8p23f;
const BASE_BITS = 0x4b400000i;

fn add_products(sum: i32, a: Unit, b: Unit) -> i32 {
  return sum + dot4I8Packed(a.x, b.x) + dot4I8Packed(a.y, b.y) + dot4I8Packed(a.z, b.z) +
         dot4I8Packed(a.w, b.w);
}
#else
fn unit_of(piece: Piece, u: u32) -> Unit {
  return levels_of(piece, u) * scale_of(piece);
}

fn add_products(sum: f32, a: Unit, b: Unit) -> f32 {
  return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}
#end

fn stage(share: Share, thread: u32) {
#for n in a_loads
  if (has_item(thread, $n, TILE_ROWS)) {
    let row = (thread + $n * $threads) % TILE_ROWS;
    let strip = (thread + $n * $threads) / TILE_ROWS;
  #for u in strip_units
    a_tile[strip].units[$u][row / $down][row % $down] = share.a[$n].units[$u];
  #end
  #if bytes
    a_tile[strip].scales[row % $down][row / $down] = share.a[$n].scale;
  #end
  }
#end
#for n in b_loads
  if (has_item(thread, $n, TILE_COLUMNS)) {
    let item = thread + $n * $threads;
    let strip = item / TILE_COLUMNS;
    let c = item / TILE_QUADS % 4u;
    let quad = item % TILE_QUADS;
  #for u in strip_units
    b_tile[strip].units[$u][c][quad / $across][quad % $across] = unit_of(share.b[$n], $u);
  #end
  #if bytes
    b_tile[strip].scales[quad / $across][quad % $across][c] = scale_of(share.b[$n]);
  #end
  }
#end
}

alias Sums = array<array<vec4f, $thread_quads>, $thread_rows>;

fn multiply(sums: ptr<function, Sums>, strip: u32, y: u32, x: u32) {
#if bytes
  #for j in thread_quads
    #for c in 4
  let low${j}_$c = b_tile[strip].units[0][$c][$j][x];
  let high${j}_$c = b_tile[strip].units[1][$c][$j][x];
  let scale${j}_$c = b_tile[strip].scales[$j][x][$c];
    #end
  #end
  #for i in thread_rows
  {
    let low = a_tile[strip].units[0][$i][y];
    let high = a_tile[strip].units[1][$i][y];
    let scale = a_tile[strip].scales[y][$i];
    #for j in thread_quads
      #for c in 4
    let sum${j}_$c = add_products(add_products(BASE_BITS, low, low${j}_$c), high, high${j}_$c);
    (*sums)[$i][$j][$c] += fma(bitcast<f32>(sum${j}_$c), scale${j}_$c, -BASE * scale${j}_$c) * scale;
      #end
    #end
  }
  #end
#else
  #for u in strip_units
  {
    #for j in thread_quads
      #for c in 4
    let b${j}_$c = b_tile[strip].units[$u][$c][$j][x];
      #end
    #end
    #for i in thread_rows
    let a$i = a_tile[strip].units[$u][$i][y];
      #for j in thread_quads
        #for c in 4
    (*sums)[$i][$j][$c] = add_products((*sums)[$i][$j][$c], a$i, b${j}_$c);
        #end
      #end
    #end
  }
  #end
#end
}

fn run(group: u32, thread: u32) {
  // Workgroups that run together share their weights.
  let tiles_down = ($places + TILE_ROWS - 1u) / TILE_ROWS;
  let first_row = group % tiles_down * TILE_ROWS;
  if (row_at(first_row) == NO_ROW) { return; }
  let expert = expert_of(row_at(first_row));
  let split = group / tiles_down % $splits;
  let first_column = group / tiles_down / $splits * TILE_COLUMNS;
  let first_strip = split * $steps * $step_strips;
  // Each four threads form a square, so that every read of the tiles is shared by two of them.
  let x = thread / 2u % $across;
  let y = (thread / (2u * $across) * 2u + thread % 2u) % $down;

  var sums: Sums;
  var share = fetch(expert, first_row, first_column, first_strip, thread);
  for (var step = 1u; step <= $steps; step++) {
    stage(share, thread);
    workgroupBarrier();
    if (step < $steps) {
      share = fetch(expert, first_row, first_column, first_strip + step * $step_strips, thread);
    }
#for strip in step_strips
    multiply(&sums, $strip, y, x);
#end
    workgroupBarrier();
  }
#for i in thread_rows
  #for j in thread_quads
  {
    let row = row_at(first_row + y + $i * $down);
    let column = first_column + 4u * (x + $j * $across);
    if (row != NO_ROW && column < $columns) {
      store(split, row, column, with_bias(sums[$i][$j], expert, column));
    }
  }
  #end
#end
}
