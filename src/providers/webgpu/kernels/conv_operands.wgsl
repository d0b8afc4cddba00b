// A convolution's input as a matrix: a row for each output pixel, and along the depth each tap's
// channels. The matrix product's batch is the group.
#if quantized
fn a_zero(group: u32, pixel: u32) -> $x_zero_type { return x_zero(0u); }
#end

#if gathers
fn gather(group: u32, window: Window, k: u32) -> $x_type {
  let at = window.corner + tap_offset(k / $channels);
  if (in_input(at)) { return x(window.batch, at.x, at.y, at.z, group, k % $channels); }
  #if quantized
  return $x_type(x_zero(0u));
  #else
  return $x_type();
  #end
}

  #if in_quads
fn a(group: u32, pixel: u32, k: u32) -> $x_type { return gather(group, window_of(pixel), k); }
  #else
fn a(group: u32, pixel: u32, k: u32) -> $a_quad {
  let window = window_of(pixel);
  var quad = $x_quad();
    #for lane in 4
  if (k + $lane < $depth) { quad[$lane] = gather(group, window, k + $lane); }
    #end
    #if halves
  return vec2u(f16_bits(quad.x) | (f16_bits(quad.y) << 16u),
               f16_bits(quad.z) | (f16_bits(quad.w) << 16u));
    #else
  return quad;
    #end
}
  #end
#end
