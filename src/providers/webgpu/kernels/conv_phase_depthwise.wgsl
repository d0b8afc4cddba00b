// A transposed convolution in which each channel stands alone. Each thread computes one pixel of
// one phase, for a channel or a quad of them.
#include slabs

fn compute(phase: u32, pixel: u32, channel: u32) {
  let to = destination_of(phase, pixel);
  if (!to.exists) { return; }
  let window = window_of(pixel);
  var sum = $x_type();
  for (var index = 0u; index < $taps; index++) {
    let tap = tap_of(phase, index);
    let at = window.corner + tap.offset;
    if (tap.exists && in_input(at)) {
      sum += x(window.batch, at.x, at.y, at.z, channel) * w(tap.number, channel);
    }
  }
  result(to.pixel, channel, sum);
}
