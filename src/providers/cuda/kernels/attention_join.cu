// Merges the softmaxes of a query's splits. Each has its sums, and then its peak and its total.
// Each thread computes one quad of a query's result.
#include slabs
#include attention_total

void compute(u32, u32 job, u32 first) {
  f32 top = -infinity(), total = 0;
  Quad sum = {};
  for (u32 split = 0; split < $splits; ++split) {
    top = fmaxf(top, partial(job * $splits + split, 4 * $value_quads)[0]);
  }
  for (u32 split = 0; split < $splits; ++split) {
    const Quad tail = partial(job * $splits + split, 4 * $value_quads);
    const f32 fade = expf(tail[0] - top);
    total += fade * tail[1];
    add_scaled(sum, fade, partial(job * $splits + split, first));
  }
  result(job, first, normalized(sum, total));
}
