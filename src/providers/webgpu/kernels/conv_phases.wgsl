// The phases of a transposed convolution. Along each axis, tap t reaches the outputs of phase p if
//
//   t * dilation = p + pad   (modulo the stride).
//
// With divisor = gcd(stride, dilation), no tap does unless that divides p + pad. Else the first is
// (p + pad) / divisor * inverse, and the others follow every stride / divisor.
// The pad is pad_strides * stride + pad_rests.

struct Tap {
  exists: bool,
  number: u32,  // in the whole window
  offset: vec3u,  // from the corner of the phase's window to the input pixel that it reads
}

fn tap_of(phase: u32, index: u32) -> Tap {
  let stride = $whole_stride;
  let period = stride / $divisors;
  let shifted = position_in(stride, phase) + $pad_rests;
  let first = shifted / $divisors * $inverses % period;
  let at = first + position_in($window_lengths, index) * period;
  let size = $whole_size;
  return Tap(all(shifted % $divisors == vec3u()) && all(size > at),
             (at.x * size.y + at.y) * size.z + at.z,
             $pad_strides + shifted / stride - first * $whole_dilation / stride + tap_offset(index));
}

// The last pixels of some phases lie past the end of the result.
struct Destination { exists: bool, pixel: u32 }

fn destination_of(phase: u32, pixel: u32) -> Destination {
  let window = window_of(pixel);
  let lengths = $whole_output;
  let at = window.corner * $whole_stride + position_in($whole_stride, phase);
  return Destination(all(lengths > at),
                     ((window.batch * lengths.x + at.x) * lengths.y + at.y) * lengths.z + at.z);
}
