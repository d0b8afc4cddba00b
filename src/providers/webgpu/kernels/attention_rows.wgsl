// A workgroup attends for one query of one head, over every so-many blocks of keys. Its threads
// form teams. Each takes four keys of a block, a few quads for each member, and keeps its own
// softmax.
#include attention

const TEAMS = ${teams}u;
const BLOCK_KEYS = 4u * TEAMS;

var<workgroup> exchange: array<array<array<vec4f, $across>, TEAMS>, 2>;
var<workgroup> peaks: array<f32, TEAMS>;
var<workgroup> totals: array<f32, TEAMS>;

// Where a member's nth quad starts. Those past the end repeat the last.
fn start_of(x: u32, n: u32, quads: u32) -> u32 { return 4u * min(x + n * $across, quads - 1u); }

fn run(group: u32, thread: u32) {
  let split = group % $splits;
  let job = group / $splits;
  let head = job % $heads;
  let query = job / $heads % $queries;
  let batch = job / $heads / $queries;
  let end = keys_seen_by(batch, query);
  let x = thread % $across;
  let team = thread / $across;

#for j in key_turns
  let q$j = select(vec4f(), q(batch, query, head, start_of(x, $j, $key_quads)),
                   x + $j * $across < $key_quads);
#end
  let sink = select(float_of(HIDDEN), sink_of(head), team + split == 0u);
  var peak = raise_peak(LOWEST, sink);
  var total = weight_of(sink, peak);
  var sums: array<vec4f, $value_turns>;

  var side = 0u;
  let begin = first_key_seen_by(batch, query) + split * BLOCK_KEYS;
  for (var first = begin; first < end; first += $splits * BLOCK_KEYS) {
    var products = vec4f();
#for n in 4
    let key$n = first + team + $n * TEAMS;
  #for j in key_turns
    products[$n] += dot(q$j, k(batch, min(key$n, end - 1u), head / $heads_per_key,
                               start_of(x, $j, $key_quads)));
  #end
  #for j in value_turns
    let v${n}_$j = v(batch, min(key$n, end - 1u), head / $heads_per_key,
                     start_of(x, $j, $value_quads));
  #end
#end
    side ^= 1u;
    exchange[side][team][x] = products;
    workgroupBarrier();
    products = vec4f();
#for member in across
    products += exchange[side][team][$member];
#end

    var top = peak;
#for n in 4
    let score$n = score_of(products[$n], term_of(batch, head, query, key$n));
    top = raise_peak(top, score$n);
#end
    let fade = fading(peak, top);
    peak = top;
    let weights = vec4f(weight_of(score0, peak), weight_of(score1, peak), weight_of(score2, peak),
                        weight_of(score3, peak));
    total = total * fade + dot(weights, vec4f(1.0));
#for j in value_turns
    sums[$j] = sums[$j] * fade + mat4x4f(v0_$j, v1_$j, v2_$j, v3_$j) * weights;
#end
  }

  if (x == 0u) { peaks[team] = peak; }
  workgroupBarrier();
  var top = peak;
#for other in teams
  top = max(top, peaks[$other]);
#end
  if (x == 0u) { totals[team] = total * fading(peak, top); }
#for j in value_turns
  exchange[$j][team][x] = sums[$j] * fading(peak, top);
#end
  workgroupBarrier();

  if (thread >= $value_quads) { return; }
  var sum = vec4f();
  total = 0.0;
#for other in teams
  sum += exchange[team][$other][x];
  total += totals[$other];
#end
#if is_split
  partial(group, 4u * thread, sum);
  if (thread == 0u) { partial(group, 4u * $value_quads, vec4f(top, total, 0.0, 0.0)); }
#else
  result(batch, query, head, 4u * thread, normalized(sum, total));
#end
}
