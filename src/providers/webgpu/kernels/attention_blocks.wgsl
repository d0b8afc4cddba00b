// A workgroup attends for a block of queries of one head, a block of keys at a time. A thread
// scores four keys for each of its queries, and then sums some quads of the values for those
// queries.
#include attention

const BLOCK_QUERIES = ${down}u * $thread_rows;
const BLOCK_KEYS = 4u * $across;

// One quad of each query, or of each key. The padding spreads stores over the banks.
struct QueryStrip { rows: array<array<vec4f, $down>, $thread_rows>, padding: vec4f }
struct KeyStrip { rows: array<array<vec4f, $across>, 4>, padding: vec4f }
var<workgroup> q_tile: array<QueryStrip, $key_quads>;
var<workgroup> k_tile: array<KeyStrip, $key_quads>;
var<workgroup> v_tile: array<array<array<vec4f, $across>, $thread_quads>, BLOCK_KEYS>;
// What the threads of a row tell each other: their keys' weights, and their peaks or totals.
var<workgroup> weights: array<array<array<vec4f, $across + 1>, $down>, $thread_rows>;
var<workgroup> notes: array<array<array<f32, $across + 1>, $down>, $thread_rows>;

// One thread's share of a block of keys and values.
struct Share { k: array<vec4f, $k_loads>, v: array<vec4f, $v_loads> }

fn fetch(batch: u32, head: u32, first: u32, end: u32, thread: u32) -> Share {
  var share: Share;
#for n in k_loads
  {
    let item = thread + $n * $threads;
    let key = first + item / $key_quads;
    if (key < end) { share.k[$n] = k(batch, key, head, item % $key_quads * 4u); }
  }
#end
#for n in v_loads
  {
    let item = thread + $n * $threads;
    let key = first + item / $value_quads;
    if (key < end) { share.v[$n] = v(batch, key, head, item % $value_quads * 4u); }
  }
#end
  return share;
}

fn stage(share: Share, thread: u32) {
#for n in k_loads
  {
    let key = (thread + $n * $threads) / $key_quads;
    let quad = (thread + $n * $threads) % $key_quads;
    if (key < BLOCK_KEYS) { k_tile[quad].rows[key % 4u][key / 4u] = share.k[$n]; }
  }
#end
#for n in v_loads
  {
    let key = (thread + $n * $threads) / $value_quads;
    let quad = (thread + $n * $threads) % $value_quads;
    if (key < BLOCK_KEYS) { v_tile[key][quad / $across][quad % $across] = share.v[$n]; }
  }
#end
}

fn stage_query(batch: u32, head: u32, first: u32, item: u32) {
  let row = item / $key_quads;
  let quad = item % $key_quads;
  if (row < BLOCK_QUERIES) {
    let query = min(first + row, $queries - 1u);
    q_tile[quad].rows[row / $down][row % $down] = q(batch, query, head, 4u * quad);
  }
}

// sum + columns * factors, as a chain of multiply-adds.
fn add_product(sum: vec4f, columns: mat4x4f, factors: vec4f) -> vec4f {
  return sum + columns[0] * factors.x + columns[1] * factors.y + columns[2] * factors.z +
         columns[3] * factors.w;
}

fn run(group: u32, thread: u32) {
  let blocks = ($queries + BLOCK_QUERIES - 1u) / BLOCK_QUERIES;
  // The last queries may see the most keys, so they start first.
  let first_query = (blocks - 1u - group / $all_heads) * BLOCK_QUERIES;
  let head = group % $all_heads % $heads;
  let batch = group % $all_heads / $heads;
  let begin = first_key_seen_by(first_query);
  let end = keys_seen_by(min(first_query + BLOCK_QUERIES, $queries) - 1u);
  // Each four threads form a square, so that every read of the tiles is shared by two of them.
  let x = thread / 2u % $across;
  let y = (thread / (2u * $across) * 2u + thread % 2u) % $down;

  var share = fetch(batch, head / $heads_per_key, begin, end, thread);
#for n in q_loads
  stage_query(batch, head, first_query, thread + $n * $threads);
#end
  var sums: array<array<vec4f, $thread_quads>, $thread_rows>;
#for i in thread_rows
  let query$i = first_query + y + $i * $down;
  var peak$i = raise_peak(LOWEST, sink_of(head));
  var total$i = select(0.0, weight_of(sink_of(head), peak$i), x == 0u);
#end

  for (var first = begin; first < end; first += BLOCK_KEYS) {
    stage(share, thread);
    workgroupBarrier();
#for i in thread_rows
  #for c in 4
    let term${i}_$c = term_of(batch, head, min(query$i, $queries - 1u), first + 4u * x + $c);
  #end
    var scores$i = vec4f();
#end
    share = fetch(batch, head / $heads_per_key, first + BLOCK_KEYS, end, thread);

#for d in key_quads
    let keys$d = transpose(mat4x4f(k_tile[$d].rows[0][x], k_tile[$d].rows[1][x],
                                   k_tile[$d].rows[2][x], k_tile[$d].rows[3][x]));
  #for i in thread_rows
    scores$i = add_product(scores$i, keys$d, q_tile[$d].rows[$i][y]);
  #end
#end
#for i in thread_rows
    var top$i = peak$i;
  #for c in 4
    scores$i[$c] = score_of(scores$i[$c], term${i}_$c);
    top$i = raise_peak(top$i, scores$i[$c]);
  #end
    notes[$i][y][x] = top$i;
#end
    workgroupBarrier();

#for i in thread_rows
  #for n in across
    top$i = max(top$i, notes[$i][y][$n]);
  #end
    let fade$i = fading(peak$i, top$i);
    peak$i = top$i;
  #for c in 4
    scores$i[$c] = weight_of(scores$i[$c], peak$i);
  #end
    weights[$i][y][x] = scores$i;
    total$i = total$i * fade$i + dot(scores$i, vec4f(1.0));
  #for j in thread_quads
    sums[$i][$j] *= fade$i;
  #end
#end
    workgroupBarrier();

#for n in across
  #for j in thread_quads
    let values${n}_$j = mat4x4f(v_tile[4 * $n][$j][x], v_tile[4 * $n + 1][$j][x],
                                v_tile[4 * $n + 2][$j][x], v_tile[4 * $n + 3][$j][x]);
    #for i in thread_rows
    sums[$i][$j] = add_product(sums[$i][$j], values${n}_$j, weights[$i][y][$n]);
    #end
  #end
#end
    workgroupBarrier();
  }

#for i in thread_rows
  notes[$i][y][x] = total$i;
#end
  workgroupBarrier();
#for i in thread_rows
  total$i = 0.0;
  #for n in across
  total$i += notes[$i][y][$n];
  #end
  #for j in thread_quads
  if (query$i < $queries && x + $j * $across < $value_quads) {
    result(batch, query$i, head, 4u * (x + $j * $across), normalized(sums[$i][$j], total$i));
  }
  #end
#end
}
