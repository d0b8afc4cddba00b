// Where a convolution's window lies. Positions before the input wrap around, and so are past its
// end like those after it.
fn position_in(lengths: vec3u, index: u32) -> vec3u {
  return vec3u(index / lengths.z / lengths.y, index / lengths.z % lengths.y, index % lengths.z);
}

// The batch of an output pixel, and the input position of its first tap.
struct Window { batch: u32, corner: vec3u }

fn window_of(pixel: u32) -> Window {
  let lengths = $output_lengths;
  let at = position_in(lengths, pixel);
  return Window(at.x / lengths.x, vec3u(at.x % lengths.x, at.yz) * $strides - $pads);
}

fn tap_offset(tap: u32) -> vec3u { return position_in($window_lengths, tap) * $dilations; }

fn in_input(at: vec3u) -> bool { return all($input_lengths > at); }
