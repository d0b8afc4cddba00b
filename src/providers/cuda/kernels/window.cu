// Pixels and taps count through the spatial axes in row-major order.
struct Source {
  u32 pixel;
  bool inside;
};

// The pixel of the input that a tap brings to a pixel of the result.
Source source_of(u32 pixel, u32 tap) {
  const auto lengths = $lengths, size = $size, stride = $stride, dilation = $dilation, pad = $pad;
  const auto output = $output, pixel_strides = $pixel_strides, tap_strides = $tap_strides;
  Source source = {0, true};
#pragma unroll
  for (u32 axis = 0; axis < $axes; ++axis) {
    const u32 at = pixel / pixel_strides[axis] % output[axis];
    const u32 reach = tap / tap_strides[axis] % size[axis] * dilation[axis];
#if transposed
    const u32 spread = at + pad[axis] - reach, place = spread / stride[axis];
    source.inside &= i32(spread) >= 0 && spread % stride[axis] == 0;
#else
    // A place before the start wraps to a large one.
    const u32 place = at * stride[axis] - pad[axis] + reach;
#end
    source.inside &= place < lengths[axis];
    source.pixel = source.pixel * lengths[axis] + place;
  }
  return source;
}
