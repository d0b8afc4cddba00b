// From 36 products to a tile of 4x4 pixels. The threads of a tile form a team, or a few if they are
// many, which finds out together whether the tile is sound (graph/winograd.h).
#include winograd

alias Pixels = array<vec4f, 4>;

// For each team: the size of its largest product, and a bit for each pixel that is not dwarfed by it.
var<workgroup> peaks: array<atomic<u32>, $teams>;
var<workgroup> sound_pixels: array<atomic<u32>, $teams>;

fn transform(m: Line) -> Pixels {
  let sums = array(m[1] + m[2], m[3] + m[4]);
  let gaps = array(m[1] - m[2], m[3] - m[4]);
  return Pixels(m[0] + sums[0] + sums[1], gaps[0] + 2.0 * gaps[1], sums[0] + 4.0 * sums[1],
                gaps[0] + 8.0 * gaps[1] + 4.0 * m[5]);
}

fn is_inside(tile: Tile, i: u32, j: u32) -> bool {
  return tile.row + i < $height && tile.column + j < $breadth;
}

fn put(tile: Tile, i: u32, j: u32, channel: u32, pixel: vec4f) {
  if (is_inside(tile, i, j)) { result(tile.batch, tile.row + i, tile.column + j, channel, pixel); }
}

// A line of the tile, each window by itself.
fn convolve(tile: Tile, i: u32, channel: u32) -> Pixels {
  var sums: Pixels;
  for (var tap = 0u; tap < 9u; tap++) {
    for (var k = 0u; k < $channels; k += 4u) {
      let weights = mat4x4f(w(tap, k, channel), w(tap, k + 1u, channel), w(tap, k + 2u, channel),
                            w(tap, k + 3u, channel));
#for j in 4
      sums[$j] += weights * in_patch(tile, i + tap / 3u, $j + tap % 3u, k);
#end
    }
  }
  return sums;
}

fn run(group: u32, thread: u32) {
  let team = thread / $team;
  let job = group * $teams + team;
  let quad = job % $teams_per_tile * $team + thread % $team;
  // A thread with nothing to do repeats the last one's work, to meet the others at the barriers.
  let index = min(job / $teams_per_tile, $tiles - 1u);
  let channel = 4u * min(quad, $quads - 1u);
  atomicStore(&peaks[team], 0u);
  atomicStore(&sound_pixels[team], 0u);
  workgroupBarrier();

  // As integers, the sizes of floats keep their order, and NaN is the largest.
  var sizes = vec4u();
  var line: Line;
#for i in 6
  #for j in 6
  line[$j] = product(6 * $i + $j, index, channel);
  sizes = max(sizes, bitcast<vec4u>(line[$j]) & vec4u(0x7fffffffu));
  #end
  let line$i = transform(line);
#end
  atomicMax(&peaks[team], max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
  workgroupBarrier();

  let peak = atomicLoad(&peaks[team]);
  let least = vec4f($least_share * float_of(peak));
  let tile = tile_at(index);
  var sound = 0u;
#for j in 4
  let column$j = transform(Line(line0[$j], line1[$j], line2[$j], line3[$j], line4[$j], line5[$j]));
  #for i in 4
  sound |= u32(any(abs(column$j[$i]) >= least) | !is_inside(tile, $i, $j)) << (4u * $i + $j);
  #end
#end
  if (peak < bitcast<u32>($largest_product)) { atomicOr(&sound_pixels[team], sound); }
  workgroupBarrier();
  if (job / $teams_per_tile >= $tiles || quad >= $quads) { return; }

  if (atomicLoad(&sound_pixels[team]) == 0xffffu) {
#for j in 4
  #for i in 4
    put(tile, $i, $j, channel, column$j[$i]);
  #end
#end
    return;
  }
  for (var i = 0u; i < 4u; i++) {
    var pixels = convolve(tile, i, channel);
    for (var j = 0u; j < 4u; j++) { put(tile, i, j, channel, pixels[j]); }
  }
}
