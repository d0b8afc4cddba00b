// A convolution of each channel by itself. A thread computes a quad of channels for a run of pixels
// along a line. Where their windows overlap, the compiler sees one load.
fn input(batch: u32, at: vec3u, channel: u32) -> $store_type {
#if quantized
  // Behind a branch, each load would be unpacked before the next could start.
  return select(vec4i(), vec4i(x(batch, at.x, at.y, at.z, channel)) - i32(x_zero(0u)), in_input(at));
#else
  if (!in_input(at)) { return vec4f(); }
  return x(batch, at.x, at.y, at.z, channel);
#end
}

fn weight(tap: u32, channel: u32) -> $store_type {
#if quantized
  return vec4i(w(tap, channel)) - vec4i(b_zero(0u, channel));
#else
  return w(tap, channel);
#end
}

fn run(group: u32, thread: u32) {
  let width = $output_lengths.z;
  let runs = (width + $run - 1u) / $run;
  let item = group * $threads + thread;
  let channel = item % $quads * 4u;
  let start = item / $quads % runs * $run;
  let line = item / $quads / runs;
  if (line >= $lines) { return; }
  let window = window_of(line * width + start);
  let next_pixel = vec3u(0u, 0u, $strides.z);

  var sums: array<$store_type, $run>;
  for (var first = 0u; first < $taps; first += $unrolled_taps) {
    let corner = window.corner + tap_offset(first);
#for t in unrolled_taps
    let weight$t = weight(first + $t, channel);
  #for i in run
    sums[$i] += weight$t * input(window.batch, corner + (tap_offset($t) + $i * next_pixel), channel);
  #end
#end
  }
#for i in run
  if ($i == 0 || start + $i < width) { store(line * width + start + $i, channel, sums[$i]); }
#end
}
