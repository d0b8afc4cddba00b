// Writes each window as a row of a matrix.
#include slabs

void compute(u32 row, u32 tap, u32 channel) {
  const Source source = source_of(row % $pixels, tap);
  windows(row, tap, channel,
          source.inside ? x(row / $pixels, source.pixel, channel) : splat<$width>(0.0f));
}
