// Attention by blocks, where workgroup memory holds a block's queries, keys and values whole.
#include attention_block

// One quad of each query, or of each key. The padding spreads stores over the banks.
struct QueryStrip { rows: array<array<vec4f, $down>, $thread_rows>, padding: vec4f }
struct KeyStrip { rows: array<array<vec4f, $across>, 4>, padding: vec4f }
var<workgroup> q_tile: array<QueryStrip, $key_quads>;
var<workgroup> k_tile: array<KeyStrip, $key_quads>;
var<workgroup> v_tile: array<array<array<vec4f, $across>, $thread_quads>, BLOCK_KEYS>;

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

fn run(group: u32, thread: u32) {
#include attention_block_start
  var share = fetch(batch, head / $heads_per_key, begin, end, thread);
#for n in q_loads
  stage_query(batch, head, first_query, thread + $n * $threads);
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
#include attention_block_weigh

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

#include attention_block_end
}
