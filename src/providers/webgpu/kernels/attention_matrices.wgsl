// Attention for halves, in which subgroups multiply matrices. They are `down` by `across`: those side
// by side share some queries, and take the keys, and then the values' columns, in turn.
//
// Sums in matrices can be faded row by row only by way of memory. So a query's peak is left behind its
// largest score, until some weight would be too large for a half.
#include attention
#include matrices

const BLOCK_QUERIES = ${down}u * $matrix_rows;
const BLOCK_KEYS = ${block_keys}u;
// So many threads share a query's scores, an octet at a time.
const SHARERS = $threads / BLOCK_QUERIES;

// The keys and then in their place the weights, and the values; or at the start the queries. Each row
// has a spare octet.
const K_PITCH = ${key_octets}u + 1u;
const V_PITCH = ${value_octets}u + 1u;
const W_PITCH = BLOCK_KEYS / 8u + 1u;
const V_START = max(BLOCK_KEYS * K_PITCH, BLOCK_QUERIES * W_PITCH);
const OPERAND_OCTETS = max(V_START + BLOCK_KEYS * V_PITCH, BLOCK_QUERIES * K_PITCH);
const KEPT_OCTETS = OPERAND_OCTETS;
// The products, or a matrix of sums from each subgroup.
const ROUND_QUADS = $across * $matrix_columns / 4u;
const S_PITCH = BLOCK_KEYS / 4u + 1u;
const SUM_QUADS = BLOCK_QUERIES * S_PITCH;
// Weights are raised by this, so that halves keep the small ones. A score may then pass its peak by that.
const LIFT = 128.0;
const LEEWAY = 6.0;

var<workgroup> notes: array<f32, $threads>;
var<workgroup> has_overflowed: u32;

#for n in 3
// An octet of an operand: 0 is the queries, 1 the keys and 2 the values. What lies past either end is zero.
fn octet$n(batch: u32, row: u32, end: u32, head: u32, octet: u32) -> vec4u {
  if (row >= end || 2u * octet >= QUADS$n) { return vec4u(); }
  return halves$n(batch, row, head, 8u * octet);
}
#end
const QUADS0 = $key_quads;
const QUADS1 = $key_quads;
const QUADS2 = $value_quads;

// One thread's share of a block of keys and values.
struct Share { k: array<vec4u, $k_loads>, v: array<vec4u, $v_loads> }

fn fetch(batch: u32, head: u32, first: u32, end: u32, thread: u32) -> Share {
  var share: Share;
#for n in k_loads
  let key$n = thread + $n * $threads;
  share.k[$n] = octet1(batch, first + key$n / $key_octets, end, head, key$n % $key_octets);
#end
#for n in v_loads
  let value$n = thread + $n * $threads;
  share.v[$n] = octet2(batch, first + value$n / $value_octets, end, head, value$n % $value_octets);
#end
  return share;
}

fn stage(share: Share, thread: u32) {
#for n in k_loads
  let key$n = thread + $n * $threads;
  if (key$n < BLOCK_KEYS * $key_octets) { stage_octet(key$n + key$n / $key_octets, share.k[$n]); }
#end
#for n in v_loads
  let value$n = thread + $n * $threads;
  if (value$n < BLOCK_KEYS * $value_octets) { stage_octet(V_START + value$n + value$n / $value_octets, share.v[$n]); }
#end
}

fn faded(sums: Sums, fade: f32, own_sums: u32, thread: u32) -> Sums {
  stage_sums(own_sums, S_PITCH, sums);
  workgroupBarrier();
  for (var quad = thread % SHARERS; quad < ROUND_QUADS; quad += SHARERS) {
    let at = thread / SHARERS * S_PITCH + quad;
    restage_sums(at, fade * staged_sums(at));
  }
  workgroupBarrier();
  let result = sums_at(own_sums, S_PITCH);
  workgroupBarrier();
  return result;
}

// Of a quad of the staged products, in the block that starts at the key `first`.
fn scores_of(batch: u32, head: u32, query: u32, row: u32, first: u32, quad: u32) -> vec4f {
  var scores = staged_sums(row * S_PITCH + quad);
#for c in 4
  scores[$c] = score_of(scores[$c], term_of(batch, head, min(query, $queries - 1u), first + 4u * quad + $c));
#end
  return scores;
}

fn run(group: u32, thread: u32, subgroup: u32) {
#include attention_queries
  let row = thread / SHARERS;
  let part = thread % SHARERS;
  let query = first_query + row;
  let own_rows = subgroup / $across % $down * $matrix_rows;
  let own_columns = subgroup % $across * $matrix_columns;
  let own_sums = own_rows * S_PITCH + own_columns / 4u;

  var share = fetch(batch, head / $heads_per_key, begin, end, thread);
#for n in q_loads
  let item$n = thread + $n * $threads;
  let line$n = item$n / $key_octets;
  let loaded$n = octet0(batch, first_query + line$n, $queries, head, item$n % $key_octets);
  if (line$n < BLOCK_QUERIES) { stage_octet(item$n + line$n, loaded$n); }
#end
  workgroupBarrier();
#for d in key_matrices
  let queries$d = left_at(own_rows * K_PITCH + $d * $matrix_depth / 8u, K_PITCH);
#end
  workgroupBarrier();

  var peak = raise_peak(LOWEST, sink_of(head));
  var total = 0.0;
#for j in value_matrices
  var sums$j = Sums();
#end
  for (var first = begin; first < end; first += BLOCK_KEYS) {
    stage(share, thread);
    share = fetch(batch, head / $heads_per_key, first + BLOCK_KEYS, end, thread);
    workgroupBarrier();
#for j in block_matrices
    var products$j = Sums();
  #for d in key_matrices
    products$j = multiply_add(
        queries$d, turned_at((4u * $j * ROUND_QUADS + own_columns) * K_PITCH + $d * $matrix_depth / 8u, K_PITCH), products$j);
  #end
    stage_sums(own_sums + $j * ROUND_QUADS, S_PITCH, products$j);
#end
    workgroupBarrier();

    var top = peak;
#for n in thread_octets
  #for h in 2
    let scores${n}_$h = scores_of(batch, head, query, row, first, 2u * (part + $n * SHARERS) + $h);
    #for c in 4
    top = raise_peak(top, scores${n}_$h[$c]);
    #end
  #end
#end
    var block_total = 0.0;
    // It goes round once more if the weights overflow.
    for (var raises = first == begin; ; raises = true) {
      if (raises) {
        notes[thread] = top;
        workgroupBarrier();
        if (thread == 0u) { has_overflowed = 0u; }
        for (var n = 0u; n < SHARERS; n++) { top = max(top, notes[row * SHARERS + n]); }
        let fade = fading(peak, top);
        peak = top;
        total *= fade;
        if (first != begin) {
#for j in value_matrices
          sums$j = faded(sums$j, fade, own_sums, thread);
#end
        }
      }
      block_total = 0.0;
#for n in thread_octets
  #for h in 2
      let weights${n}_$h = LIFT * vec4f(weight_of(scores${n}_$h.x, peak), weight_of(scores${n}_$h.y, peak),
                                        weight_of(scores${n}_$h.z, peak), weight_of(scores${n}_$h.w, peak));
  #end
      block_total += dot(weights${n}_0 + weights${n}_1, vec4f(1.0));
      stage_octet(row * W_PITCH + part + $n * SHARERS, octet_of(weights${n}_0, weights${n}_1));
#end
      if (!raises && top > peak + LEEWAY) { has_overflowed = 1u; }
      if (workgroupUniformLoad(&has_overflowed) == 0u || raises) { break; }
    }
    total += block_total;

#for d in weight_matrices
    let weights$d = left_at(own_rows * W_PITCH + $d * $matrix_depth / 8u, W_PITCH);
  #for j in value_matrices
    let octet${d}_$j = $d * $matrix_depth * V_PITCH + (4u * $j * ROUND_QUADS + own_columns) / 8u;
    sums$j = multiply_add(weights$d, right_at(V_START + octet${d}_$j, V_PITCH), sums$j);
  #end
#end
    workgroupBarrier();
  }

  notes[thread] = total;
  workgroupBarrier();
  total = LIFT * weight_of(sink_of(head), peak);
  for (var n = 0u; n < SHARERS; n++) { total += notes[row * SHARERS + n]; }

#for j in value_matrices
  stage_sums(own_sums, S_PITCH, sums$j);
  workgroupBarrier();
  for (var quad = part; quad < ROUND_QUADS; quad += SHARERS) {
    let column = 4u * ($j * ROUND_QUADS + quad);
    if (query < $queries && column < 4u * $value_quads) {
      result(batch, query, head, column, normalized(staged_sums(row * S_PITCH + quad), total));
    }
  }
  workgroupBarrier();
#end
}
