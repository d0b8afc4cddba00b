// As conv_operands.cu, for product_bytes.cu.
$x_type a(u32 group, u32 row, u32 k) {
  const Source source = source_of(row % $pixels, k / $channels);
  if (source.inside) return x(row / $pixels, source.pixel, group, k % $channels);
#if a_in_pieces
  return splat<4>(u8(x_zero(0)) * 0x01010101u);
#else
  return x_zero(0);
#end
}

$x_zero_type a_zero(u32, u32) { return x_zero(0); }

void finish(u32 group, u32 row, u32 column, Lanes<i32, 4> sums) {
#if in_quads
  y(row, group * $outputs + column, sums);
#else
  for (u32 n = 0; n < 4 && column + n < $outputs; ++n) y(row, group * $outputs + column + n, sums[n]);
#end
}
