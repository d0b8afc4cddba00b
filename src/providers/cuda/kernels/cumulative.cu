// Each thread takes one chunk of a line. Where a line has several, a first command totals each, and
// in the second a thread starts from the totals of the chunks before its own.
#include slabs

void absorb(Lanes<$x_type, $width>& total, Lanes<$x_type, $width> more) {
  for (u32 lane = 0; lane < $width; ++lane) total[lane] = combine(total[lane], more[lane]);
}

void compute(u32 outer, u32 chunk, u32 inner) {
  auto total = splat<$width>(nothing());
#if !totalling
  for (u32 earlier = 0; earlier < chunk; ++earlier) absorb(total, totals(outer, earlier, inner));
#end
  const u32 first = chunk * $chunk_length, end = Min(first + $chunk_length, $length);
  for (u32 position = first; position < end; ++position) {
    absorb(total, x(outer, position, inner));
#if !totalling
    y(outer, position, inner, total);
#end
  }
#if totalling
  totals(outer, chunk, inner, total);
#end
}
