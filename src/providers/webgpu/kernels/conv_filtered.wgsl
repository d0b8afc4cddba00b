// The input of a pointwise convolution, as the depthwise one before it gives it. A thread filters
// each quad of channels that it would have loaded.
var<private> filtered: vec4f;
fn finish_store(pixel: u32, channel: u32, value: vec4f) { filtered = value; }

fn input(batch: u32, at: vec3u, channel: u32) -> vec4f {
  if (!in_input(at)) { return vec4f(); }
  return x(batch, at.x, at.y, at.z, channel);
}

fn a(group: u32, pixel: u32, channel: u32) -> Loaded {
  let window = window_of(pixel);
  filtered = vec4f();
#for t in taps
  filtered += w($t, channel) * input(window.batch, window.corner + tap_offset($t), channel);
#end
#if has_epilogue
  finish(pixel, channel, filtered);
#end
#if halves
  return quad_as_halves(filtered);
#else
  return filtered;
#end
}
