// A convolution as a product for each group: a row for each pixel of the result, and along the
// depth each tap's channels.
$x_type a(u32 group, u32 row, u32 k) {
  const Source source = source_of(row % $pixels, k / $channels);
  if (source.inside) return x(row / $pixels, source.pixel, group * $channels + k % $channels);
#if quantized
  return x_zero(0);
#else
  return 0;
#end
}

$w_type b(u32 group, u32 k, u32 column) { return w(k, group * $outputs + column); }

#if quantized
$x_type a_zero(u32, u32) { return x_zero(0); }

$w_type b_zero(u32 group, u32 column) { return w_zero(group * $outputs + column); }
#end

template <class Sum>
void result(u32 group, u32 row, u32 column, Sum sum) { y(row, group * $outputs + column, sum); }
