// The transforms on either side of a Winograd convolution's products. A thread does one tile for a
// quad of channels: first along each line, then down each column.
alias Line = array<vec4f, 6>;

#if inward
fn transform(d: Line) -> Line {
  let even = array(d[4] - 4.0 * d[2], d[4] - d[2]);
  let odd = array(d[3] - 4.0 * d[1], 2.0 * (d[3] - d[1]));
  return Line(4.0 * d[0] - 5.0 * d[2] + d[4], even[0] + odd[0], even[0] - odd[0],
              even[1] + odd[1], even[1] - odd[1], 4.0 * d[1] - 5.0 * d[3] + d[5]);
}

fn load(tile: Tile, i: u32, j: u32) -> vec4f {
  // A position before the image wraps around to one past its end.
  let row = tile.row + i - $pad_top;
  let column = tile.column + j - $pad_left;
  if (row >= $height || column >= $width) { return vec4f(); }
  return x(tile.batch, row, column, tile.channel);
}

fn save(tile: Tile, j: u32, column: Line) {
#for i in 6
  store(6 * $i + j, tile.index, tile.channel, column[$i]);
#end
}
#else
// The last two of the result are not used.
fn transform(m: Line) -> Line {
  let sums = array(m[1] + m[2], m[3] + m[4]);
  let gaps = array(m[1] - m[2], m[3] - m[4]);
  return Line(m[0] + sums[0] + sums[1], gaps[0] + 2.0 * gaps[1], sums[0] + 4.0 * sums[1],
              gaps[0] + 8.0 * gaps[1] + m[5], vec4f(), vec4f());
}

fn load(tile: Tile, i: u32, j: u32) -> vec4f { return product(6u * i + j, tile.index, tile.channel); }

fn save(tile: Tile, j: u32, column: Line) {
#for i in 4
  if (j < 4u && tile.row + $i < $height && tile.column + j < $width) {
    store(tile.batch, tile.row + $i, tile.column + j, tile.channel, column[$i]);
  }
#end
}
#end

struct Tile { index: u32, batch: u32, row: u32, column: u32, channel: u32 }

fn run(group: u32, thread: u32) {
  let item = group * $threads + thread;
  let index = item / $quads;
  if (index >= $tiles) { return; }
  let band = index / $tiles_across;
  let tile = Tile(index, band / $tiles_down, band % $tiles_down * 4u, index % $tiles_across * 4u,
                  item % $quads * 4u);

  var lines: array<Line, 6>;
#for i in 6
  #for j in 6
  lines[$i][$j] = load(tile, $i, $j);
  #end
  lines[$i] = transform(lines[$i]);
#end
  var column: Line;
#for j in 6
  #for i in 6
  column[$i] = lines[$i][$j];
  #end
  save(tile, $j, transform(column));
#end
}
