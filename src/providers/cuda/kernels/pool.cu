// Each thread takes one pixel of the result, for a channel or a quad of them.
#include slabs
#include window

#if mean
// How many of a pixel's taps fall inside the input, or its padding that counts.
u32 counted_taps(u32 pixel) {
  const auto size = $size, stride = $stride, dilation = $dilation, pad = $pad;
  const auto before = $counted_before, counted = $counted;
  u32 count = 1;
#pragma unroll
  for (u32 axis = 0; axis < $axes; ++axis) {
    const u32 start = pixel / $pixel_strides[axis] % $output[axis] * stride[axis] - pad[axis];
    u32 inside = 0;
    for (u32 tap = 0; tap < size[axis]; ++tap) {
      inside += start + before[axis] + tap * dilation[axis] < counted[axis];
    }
    count *= inside;
  }
  return count;
}
#end

void compute(u32 batch, u32 pixel, u32 channel) {
  auto total = splat<$width>(nothing());
#include unroll_taps
  for (u32 tap = 0; tap < $taps; ++tap) {
    const Source source = source_of(pixel, tap);
    const auto value = source.inside ? x(batch, source.pixel, channel) : splat<$width>(nothing());
    for (u32 lane = 0; lane < $width; ++lane) total[lane] = combine(total[lane], value[lane]);
  }
#if mean
  for (auto& value : total.lanes) value /= counted_taps(pixel);
#end
  y(batch, pixel, channel, total);
}
