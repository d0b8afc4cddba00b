// Each thread computes an element or a quad of the result: a weighted sum of taps along one axis.
#include slabs

fn compute(outer: u32, position: u32, inner: u32) {
  var sum = $x_type();
#if unrolled
#for tap in unrolled
  sum += weights(position, $tap) * x(outer, u32(sources(position, $tap)), inner);
#end
#else
  for (var tap = 0u; tap < $taps; tap++) {
    sum += weights(position, tap) * x(outer, u32(sources(position, tap)), inner);
  }
#end
  y(outer, position, inner, sum);
}
