// Each thread copies an element or a quad of the result, from x or from the filler.
// The position counts through the axes from the first padded one to the last.
#include slabs

// Where along an axis of x the element at `place` comes from.
fn source_of(place: i32, length: i32) -> u32 {
#if wrap
  return wrapped(place, length);
#else
#if reflect
  let period = max(2 * length - 2, 1);
  let phase = wrapped(place, period);
  return min(phase, u32(period) - phase);
#else
  return u32(max(min(place, length - 1), 0));
#end
#end
}

fn wrapped(place: i32, period: i32) -> u32 {
  let rest = u32(abs(place)) % u32(period);
  return select(rest, u32(period) - rest, place < 0 && rest != 0u);
}

fn compute(outer: u32, position: u32, inner: u32) {
  let lengths = $lengths;
  let before = $before;
  let padded = $padded;
  let strides = $strides;
  var source = 0u;
  var inside = true;
#for axis in axes
  let place$axis = i32(position / strides[$axis] % padded[$axis] - before[$axis]);
  source = source * lengths[$axis] + source_of(place$axis, i32(lengths[$axis]));
  inside = inside && u32(place$axis) < lengths[$axis];
#end

  var value = x(outer, source, inner);
#if fill
  if (!inside) { value = filler(inner); }
#end
  y(outer, position, inner, value);
}
