// A convolution as a product for each group: a row for each pixel of the result, and along the
// depth each tap's channels.
f32 a(u32 group, u32 row, u32 k) {
  const Source source = source_of(row % $pixels, k / $channels);
  return source.inside ? x(row / $pixels, source.pixel, group * $channels + k % $channels) : 0;
}

f32 b(u32 group, u32 k, u32 column) { return w(k, group * $outputs + column); }

void result(u32 group, u32 row, u32 column, f32 sum) { y(row, group * $outputs + column, sum); }
