// Each thread takes one pixel of the result, for a channel or a quad of them.
#include slabs
#include lanewise

// What one tap adds to the pixel. It reads whether or not the tap is inside the input, so that no
// branch keeps the reads of a window from overlapping.
fn tap_value(batch: u32, pixel: u32, channel: u32, tap: u32) -> $x_type {
  let lengths = $lengths;
  var source = 0u;
  var inside = true;
#for axis in axes
  let place$axis = window_start$axis(pixel) + tap / $tap_strides[$axis] % $size[$axis] * $dilation[$axis];
  source = source * lengths[$axis] + place$axis;
  // A place before the start has wrapped to a large one.
  inside = inside && place$axis < lengths[$axis];
#end
  return select(nothing_in_lanes(), x(batch, select(0u, source, inside), channel), inside);
}

#for axis in axes
fn window_start$axis(pixel: u32) -> u32 {
  return pixel / $pixel_strides[$axis] % $output[$axis] * $stride[$axis] - $pad[$axis];
}
#end

#if mean
// The number of taps along one axis that fall in [0, length), for a window that starts at `start`.
fn taps_inside(start: i32, size: u32, dilation: u32, length: u32) -> u32 {
  let before = (u32(max(-start, 0)) + dilation - 1u) / dilation;
  let until = min((u32(max(i32(length) - start, 0)) + dilation - 1u) / dilation, size);
  return until - min(before, until);
}
#end

fn compute(batch: u32, pixel: u32, channel: u32) {
  var total = nothing_in_lanes();
#if unrolled
#for tap in taps
  total = combine_lanes(total, tap_value(batch, pixel, channel, $tap));
#end
#else
  for (var tap = 0u; tap < $taps; tap++) {
    total = combine_lanes(total, tap_value(batch, pixel, channel, tap));
  }
#end
#if mean
  var count = 1u;
#for axis in axes
  count *= taps_inside(int_of(window_start$axis(pixel) + $counted_before[$axis]), $size[$axis],
                       $dilation[$axis], $counted[$axis]);
#end
  #if quads
    #for lane in 4
  total[$lane] = div_f32(total[$lane], f32(count));
    #end
  #else
  total = div_f32(total, f32(count));
  #end
#end
  y(batch, pixel, channel, total);
}
