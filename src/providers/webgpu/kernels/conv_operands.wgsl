// A convolution's input as a matrix: a row for each output pixel, and along the depth each tap's
// channels. The matrix product's batch is the group.
#if quantized
fn a_zero(group: u32, pixel: u32) -> $x_zero_type { return x_zero(0u); }
#end

#if spare_channel
  #if quantized
// The spare byte is the zero point, so that it adds nothing.
fn word_of(group: u32, window: Window, tap: u32) -> u32 {
  let at = window.corner + tap_offset(tap);
  let zeros = vec4i(i32(x_zero(0u)));
  var quad = zeros;
    #for channel in 3
  quad[$channel] = i32(x(window.batch, at.x, at.y, at.z, group, $channel));
    #end
  return pack4xI8(select(zeros, quad, in_input(at)));
}

fn a(group: u32, pixel: u32, k: u32) -> vec4u {
  let window = window_of(pixel);
  var words = vec4u();
    #for i in 4
  words[$i] = word_of(group, window, k / 4u + $i);
    #end
  return words;
}
  #else
fn a(group: u32, pixel: u32, k: u32) -> Loaded {
  let window = window_of(pixel);
  let at = window.corner + tap_offset(k / 4u);
  var quad = vec4f();
  #for channel in 3
  quad[$channel] = x(window.batch, at.x, at.y, at.z, group, $channel);
  #end
  quad = select(vec4f(), quad, in_input(at));
  #if halves
  return quad_as_halves(quad);
  #else
  return quad;
  #end
}

fn b(group: u32, k: u32, column: u32) -> $w_type {
  return select(w(group, k - k / 4u, column), $w_type(), k % 4u == 3u);
}
  #end
#end

#if gathers
fn gather(group: u32, window: Window, k: u32) -> $x_type {
  let at = window.corner + tap_offset(k / $channels);
  if (in_input(at)) { return x(window.batch, at.x, at.y, at.z, group, k % $channels); }
  #if quantized
    #if in_quads
  return $x_type((u32(x_zero(0u)) & 255u) * ONES);
    #else
  return x_zero(0u);
    #end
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
  return quad_as_halves(quad);
    #else
      #if quantized
  return pack4xI8(vec4i(quad));
      #else
  return quad;
      #end
    #end
}
  #end
#end
