// Writes each window as a row of a matrix. Along the row lie each tap's channels. Each thread
// writes an element or a quad.
#include slabs

auto from_tap(u32 row, u32 k) {
  const Source source = source_of(row % $pixels, k / $channels);
  using Taken = decltype(x(0, 0, 0));
  return source.inside ? x(row / $pixels, source.pixel, k % $channels) : Taken{};
}

void compute(u32, u32 row, u32 k) {
#if whole_quads
  windows(0, row, k, from_tap(row, k));
#else
  Lanes<f32, $width> values;
  for (u32 lane = 0; lane < $width; ++lane) values[lane] = from_tap(row, k + lane);
  windows(0, row, k, values);
#end
}
