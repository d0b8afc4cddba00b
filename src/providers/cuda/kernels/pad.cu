// Each thread copies an element or a quad of the result, from x or from the filler.
// The position counts through the axes from the first padded one to the last.
#include slabs

static u32 wrapped(i64 place, i64 period) { return (place % period + period) % period; }

// Where along an axis of x the element at `place` comes from.
static u32 source_of(i64 place, i64 length) {
#if wrap
  return wrapped(place, length);
#end
#if reflect
  const i64 period = Max<i64>(2 * length - 2, 1), phase = wrapped(place, period);
  return Min(phase, period - phase);
#end
  return Max<i64>(Min(place, length - 1), 0);
}

void compute(u32 outer, u32 position, u32 inner) {
  const auto lengths = $lengths, before = $before, padded = $padded;
  const auto strides = $strides;
  u32 source = 0;
  bool inside = true;
#pragma unroll
  for (u32 axis = 0; axis < $axes; ++axis) {
    const u32 place = position / strides[axis] % padded[axis];
    inside = inside && place - before[axis] < lengths[axis];
#if fill
    source = source * lengths[axis] + place - before[axis];
#else
    source = source * lengths[axis] + source_of(i64(place) - before[axis], lengths[axis]);
#end
  }
#if fill
  if (!inside) return y(outer, position, inner, filler(inner));
#end
  y(outer, position, inner, x(outer, source, inner));
}
