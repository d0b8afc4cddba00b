// A phase as a matrix product: a row for each of its pixels, and along the depth each of its taps'
// channels. The product's batch counts through the phases and then the groups.
fn gather(batch: u32, window: Window, k: u32) -> $x_type {
  let tap = tap_of(batch / $groups, k / $channels);
  let at = window.corner + tap.offset;
  if (!tap.exists || !in_input(at)) { return $x_type(); }
  return x(window.batch, at.x, at.y, at.z, batch % $groups, k % $channels);
}

fn a(batch: u32, pixel: u32, k: u32) -> vec4f {
  let window = window_of(pixel);
#if in_quads
  return gather(batch, window, k);
#else
  var quad = vec4f();
  #for lane in 4
  if (k + $lane < $depth) { quad[$lane] = gather(batch, window, k + $lane); }
  #end
  return quad;
#end
}

fn b(batch: u32, k: u32, column: u32) -> vec4f {
  let tap = tap_of(batch / $groups, k / $channels);
  if (!tap.exists) { return vec4f(); }
  return w(tap.number, k % $channels, batch % $groups, column);
}
