// From a patch of 6x6 pixels to the left factors of its 36 products. A thread does that for a quad
// of channels.
#include winograd

fn transform(d: Line) -> Line {
  let even = array(d[4] - 4.0 * d[2], d[4] - d[2]);
  let odd = array(d[3] - 4.0 * d[1], 2.0 * (d[3] - d[1]));
  return Line(4.0 * d[0] - 5.0 * d[2] + d[4], even[0] + odd[0], even[0] - odd[0],
              even[1] + odd[1], even[1] - odd[1], 4.0 * d[1] - 5.0 * d[3] + d[5]);
}

fn run(group: u32, thread: u32) {
  let item = group * $threads + thread;
  let index = item / ($channels / 4u);
  let channel = item % ($channels / 4u) * 4u;
  if (index >= $tiles) { return; }
  let tile = tile_at(index);

  var lines: array<Line, 6>;
#for i in 6
  #for j in 6
  lines[$i][$j] = in_patch(tile, $i, $j, channel);
  #end
  lines[$i] = transform(lines[$i]);
#end
  var column: Line;
#for j in 6
  #for i in 6
  column[$i] = lines[$i][$j];
  #end
  column = transform(column);
  #for i in 6
  store(6 * $i + $j, index, channel, column[$i]);
  #end
#end
}
