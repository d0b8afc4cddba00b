// A convolution of each channel by itself. Each thread computes one pixel, for a channel or a quad.
#include slabs

void compute(u32 batch, u32 pixel, u32 channel) {
#if quantized
  Lanes<i32, $width> sum = {};
#else
  Lanes<f32, $width> sum = {};
#end
#include unroll_taps
  for (u32 tap = 0; tap < $taps; ++tap) {
    const Source source = source_of(pixel, tap);
    const auto weight = w(tap, channel);
#if quantized
    const auto value = source.inside ? x(batch, source.pixel, channel) : splat<$width>(x_zero(0));
    for (u32 lane = 0; lane < $width; ++lane) {
      sum[lane] += (value[lane] - x_zero(0)) * (weight[lane] - w_zero(channel)[lane]);
    }
#else
    const auto value = source.inside ? x(batch, source.pixel, channel) : splat<$width>(0.0f);
    for (u32 lane = 0; lane < $width; ++lane) sum[lane] += value[lane] * weight[lane];
#end
  }
  y(batch, pixel, channel, sum);
}
