// Each thread takes one chunk of a line. Where a line has several, a first dispatch totals each,
// and in the second a thread starts from the totals of the chunks before its own.
#include slabs
#include lanewise

fn compute(outer: u32, chunk: u32, inner: u32) {
  var total = nothing_in_lanes();
#if reads_totals
  for (var earlier = 0u; earlier < chunk; earlier++) {
    total = combine_lanes(total, totals(outer, earlier, inner));
  }
#end
  let first = chunk * $chunk_length;
  for (var position = first; position < min(first + $chunk_length, $length); position++) {
    total = combine_lanes(total, x(outer, position, inner));
#if !writes_totals
    y(outer, position, inner, total);
#end
  }
#if writes_totals
  totals(outer, chunk, inner, total);
#end
}
