// A convolution of few channels in each group. A thread computes a quad of outputs for a run of pixels.
#include slabs

void compute(u32, u32 position, u32 column) {
  const u32 first_channel = column / $outputs * $channels;
  const auto row_of = [&](u32 i) { return Min(position * $run + i, $rows - 1); };
  Quad sums[$run] = {};
#pragma unroll 3
  for (u32 tap = 0; tap < $window_taps; ++tap) {
#pragma unroll
    for (u32 k = 0; k < $channels; k += 4) {
      Quad weights[4];
      for (u32 n = 0; n < 4; ++n) weights[n] = w(tap * $channels + k + n, column);
#pragma unroll
      for (u32 i = 0; i < $run; ++i) {
        const Source source = source_of(row_of(i) % $pixels, tap);
        const Quad inputs = source.inside ? x(row_of(i) / $pixels, source.pixel, first_channel + k) : Quad();
        for (u32 n = 0; n < 4; ++n) add_scaled(sums[i], inputs[n], weights[n]);
      }
    }
  }
#pragma unroll
  for (u32 i = 0; i < $run; ++i) {
    if (position * $run + i < $rows) y(row_of(i), column, sums[i]);
  }
}
