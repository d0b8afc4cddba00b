// Each thread computes an element or a quad of the result: a weighted sum of taps along one axis.
#include slabs

void compute(u32 outer, u32 position, u32 inner) {
  Lanes<f32, $width> sum = {};
  for (u32 tap = 0; tap < $taps; ++tap) {
    const auto value = x(outer, sources(position, tap), inner);
    for (u32 lane = 0; lane < $width; ++lane) sum[lane] += weights(position, tap) * value[lane];
  }
  y(outer, position, inner, sum);
}
