// Joins what the splits of attention_rows.wgsl found: sums, and after them a peak and a total.
#include running_softmax

fn run(group: u32, thread: u32) {
  let job = (group * $threads + thread) / $value_quads;
  let first = (group * $threads + thread) % $value_quads * 4u;
  if (job >= $jobs) { return; }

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
  store(job / $heads / $queries, job / $heads % $queries, job % $heads, first, normalized(sum, total));
}
