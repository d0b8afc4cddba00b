// A workgroup writes one row of a product's input as block_tiled.wgsl reads it: in strips along
// the depth, each of some units. A unit is four floats, or if `bytes` sixteen integers with a scale
// for the strip. A thread takes every so-many quads, or as bytes whole strips.
#include block_input
#include block_places

fn summary_of(row: u32, thread: u32) -> Summary {
  var summary: Summary;
#if center
  var sum = vec4f();
  for (var k = 4u * thread; k < $depth; k += 4u * $threads) { sum += first(row, k); }
  summary.mean = mean_of_row(dot(sum, vec4f(1.0)), thread);
#end
#if norm
  var squares = 0.0;
  for (var k = 4u * thread; k < $depth; k += 4u * $threads) {
    squares += squares_of(first(row, k), k, summary.mean);
  }
  summary.factor = inverseSqrt(mean_of_row(squares, thread) + $epsilon);
#end
  return summary;
}

#if bytes
// In the order in which the codes of a piece come out of its words, a field of each byte at a time.
fn byte_word(quads: array<vec4f, 8>, n: u32, factor: f32) -> u32 {
  const FIELDS = 8u / $bits;
  let k = vec4u(0, 1, 2, 3) * FIELDS + n / FIELDS * 4u * FIELDS + n % FIELDS;
  let picked = vec4f(quads[k.x / 4u][k.x % 4u], quads[k.y / 4u][k.y % 4u],
                     quads[k.z / 4u][k.z % 4u], quads[k.w / 4u][k.w % 4u]);
  return pack4xI8(vec4i(round(picked * factor)));
}
#end

fn run(place: u32, thread: u32) {
  let row = row_at(place);
  if (row == NO_ROW) { return; }
  let summary = summary_of(row, thread);
#if bytes
  for (var strip = thread; strip < $strips; strip += $threads) {
    var quads: array<vec4f, 8>;
    // As integers, the sizes of floats keep their order, and NaN is the largest: the scale passes it on.
    var sizes = vec4u();
  #for j in 8
    quads[$j] = input_of(operands_at(row, 32u * strip + 4u * $j), 32u * strip + 4u * $j, summary);
    sizes = max(sizes, bitcast<vec4u>(quads[$j]) & vec4u(0x7fffffffu));
  #end
    let largest = float_of(max(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)), bitcast<u32>(0x1p-100f)));
    strip_scale(strip, place, largest / 127.0);
  #for u in 2
    var words$u: vec4u;
    #for n in 4
    words$u[$n] = byte_word(quads, 4u * $u + $n, 127.0 / largest);
    #end
    unit(2u * strip + $u, place, 0u, words$u);
  #end
  }
#else
  for (var quad = thread; quad < 4u * $strips; quad += $threads) {
    unit(quad, place, 0u, input_of(operands_at(row, 4u * quad), 4u * quad, summary));
  }
#end
}
