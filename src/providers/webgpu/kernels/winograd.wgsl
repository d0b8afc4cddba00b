// What the transforms on either side of a Winograd convolution's products share. In both, a thread
// does one tile for a quad of channels: first along each line, then down each column.
alias Line = array<vec4f, 6>;

// Where a tile's first pixel is in the result.
struct Tile { batch: u32, row: u32, column: u32 }

fn tile_at(index: u32) -> Tile {
  let band = index / $tiles_across;
  return Tile(band / $tiles_down, band % $tiles_down * 4u, index % $tiles_across * 4u);
}

fn in_patch(tile: Tile, i: u32, j: u32, channel: u32) -> vec4f {
  // A position before the image wraps around to one past its end.
  let row = tile.row + i - $pad_top;
  let column = tile.column + j - $pad_left;
  if (row >= $x_height || column >= $x_breadth) { return vec4f(); }
  return x(tile.batch, row, column, channel);
}
