// Joins what the splits of attention_rows.wgsl found: sums, and after them a peak and a total.
// Each thread computes one quad of a query's result.
#include slabs
#include running_softmax

fn compute(outer: u32, job: u32, first: u32) {
  var top = LOWEST;
#for n in splits
  let sum$n = partial(job * $splits + $n, first);
  let softmax$n = partial(job * $splits + $n, 4u * $value_quads);
  top = max(top, softmax$n.x);
#end
  var sum = vec4f();
  var total = 0.0;
#for n in splits
  sum += sum$n * fading(softmax$n.x, top);
  total += softmax$n.y * fading(softmax$n.x, top);
#end
  result(job, first, normalized(sum, total));
}
