// Each thread takes one chunk of a line. Where a line has several, a first dispatch totals each,
// and in the second a thread starts from the totals of the chunks before its own.
#include slabs

void absorb($x_type& total, $x_type more) {
  for (u32 lane = 0; lane < $width; ++lane) total[lane] = combine(total[lane], more[lane]);
}

void compute(u32 outer, u32 chunk, u32 inner) {
  auto total = splat<$width>(nothing());
#if reads_totals
  for (u32 earlier = 0; earlier < chunk; ++earlier) absorb(total, totals(outer, earlier, inner));
#end
  const u32 first = chunk * $chunk_length, end = Min(first + $chunk_length, $length);
  for (u32 position = first; position < end; ++position) {
    absorb(total, x(outer, position, inner));
#if !writes_totals
    y(outer, position, inner, total);
#end
  }
#if writes_totals
  totals(outer, chunk, inner, total);
#end
}
