// Attention for one query of one head. Each thread scores one key of a block. Then the threads form
// slices, each of which sums the values of every so-many keys, a quad for each thread.
#include attention

var<workgroup> weights: array<f32, $threads>;
var<workgroup> peaks: array<f32, 16>;
var<workgroup> totals: array<f32, $slices>;
var<workgroup> sums: array<array<vec4f, $across>, $slices>;

// The highest of `floor` and all threads' scores.
fn highest(floor: f32, score: f32, thread: u32) -> f32 {
  weights[thread] = score;
  workgroupBarrier();
  var peak = floor;
  if (thread < 16u) {
#for n in 16
    peak = raise_peak(peak, weights[thread + $n * 16]);
#end
    peaks[thread] = peak;
  }
  workgroupBarrier();
#for n in 16
  peak = max(peak, peaks[$n]);
#end
  return peak;
}
const_assert $threads == 16 * 16;

fn run(group: u32, thread: u32) {
  let head = group % $heads;
  let query = group / $heads % $queries;
  let batch = group / $heads / $queries;
  let key_head = head / $heads_per_key;
  let end = keys_seen_by(query);
  let x = thread % $across;
  let slice = thread / $across;

  var peak = LOWEST;
  var total = 0.0;
  var sum = vec4f();
  for (var first = 0u; first < end; first += $threads) {
    var products = vec4f();
    let added = bias_of(batch, head, query, first + thread);
    if (first + thread < end) {
#for d in key_quads
      products += q(batch, query, head, 4 * $d) * k(batch, first + thread, key_head, 4 * $d);
#end
    }
    let score = score_of(dot(products, vec4f(1.0)), added);
    let top = highest(peak, score, thread);
    total *= fading(peak, top);
    sum *= fading(peak, top);
    peak = top;
    weights[thread] = weight_of(score, peak);
    workgroupBarrier();

    for (var next = slice; next < $threads; next += $unrolled_keys * $slices) {
      var values: array<vec4f, $unrolled_keys>;
#for n in unrolled_keys
      if (first + next + $n * $slices < end && x < $value_quads) {
        values[$n] = v(batch, first + next + $n * $slices, key_head, 4u * x);
      }
#end
#for n in unrolled_keys
      total += weights[next + $n * $slices];
      sum += weights[next + $n * $slices] * values[$n];
#end
    }
    workgroupBarrier();
  }

  sums[slice][x] = sum;
  if (x == 0u) { totals[slice] = total; }
  workgroupBarrier();
  if (thread < $value_quads) {
    for (var other = 1u; other < $slices; other++) {
      sum += sums[other][x];
      total += totals[other];
    }
    store(batch, query, head, 4u * x, normalized(sum, total));
  }
}
