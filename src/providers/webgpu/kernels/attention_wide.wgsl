// Attention by blocks, for heads that are too wide for workgroup memory. The queries and keys pass
// through it a slice of their depth at a time, and then the values a few keys at a time.
#include attention_block

// A line for each quad of a slice: the queries, then the keys, then padding against bank conflicts.
const LINE = BLOCK_QUERIES + BLOCK_KEYS + 1u;
const VALUE_LINE = ${across}u * $thread_quads;
var<workgroup> tile: array<vec4f, $tile_quads>;

struct Place { batch: u32, head: u32, first_query: u32, first_key: u32, end: u32 }

// What lies past the depth or past the last key is zero.
fn stage_slice(at: Place, first_quad: u32, thread: u32) {
  for (var item = thread; item < (BLOCK_QUERIES + BLOCK_KEYS) * $slice_quads; item += $threads) {
    let quad = first_quad + item % $slice_quads;
    let row = item / $slice_quads;
    let own_key = row - BLOCK_QUERIES;
    var value = vec4f();
    var place = row;
    if (row >= BLOCK_QUERIES) {
      place = BLOCK_QUERIES + own_key % 4u * $across + own_key / 4u;
      if (quad < $key_quads && at.first_key + own_key < at.end) {
        value = k(at.batch, at.first_key + own_key, at.head / $heads_per_key, 4u * quad);
      }
    } else if (quad < $key_quads) {
      value = q(at.batch, min(at.first_query + row, $queries - 1u), at.head, 4u * quad);
    }
    tile[item % $slice_quads * LINE + place] = value;
  }
}

fn stage_values(at: Place, first: u32, thread: u32) {
  for (var item = thread; item < 4u * $staged_fours * VALUE_LINE; item += $threads) {
    let key = at.first_key + first + item / VALUE_LINE;
    var value = vec4f();
    if (key < at.end && item % VALUE_LINE < $value_quads) {
      value = v(at.batch, key, at.head / $heads_per_key, item % VALUE_LINE * 4u);
    }
    tile[item] = value;
  }
}

fn four_from(first: u32, stride: u32) -> mat4x4f {
  return mat4x4f(tile[first], tile[first + stride], tile[first + 2u * stride],
                 tile[first + 3u * stride]);
}

fn run(group: u32, thread: u32) {
#include attention_block_start

  for (var first = begin; first < end; first += BLOCK_KEYS) {
    let at = Place(batch, head, first_query, first, end);
#for i in thread_rows
    var scores$i = vec4f();
#end
    for (var quad = 0u; quad < $key_quads; quad += $slice_quads) {
      stage_slice(at, quad, thread);
      workgroupBarrier();
#for d in slice_quads
      let keys$d = transpose(four_from($d * LINE + BLOCK_QUERIES + x, $across));
  #for i in thread_rows
      scores$i = add_product(scores$i, keys$d, tile[$d * LINE + y + $i * $down]);
  #end
#end
      workgroupBarrier();
    }
#for i in thread_rows
  #for c in 4
    let term${i}_$c = term_of(batch, head, min(query$i, $queries - 1u), first + 4u * x + $c);
  #end
#end
#include attention_block_weigh

    for (var four = 0u; four < $across; four += $staged_fours) {
      stage_values(at, 4u * four, thread);
      workgroupBarrier();
#for n in staged_fours
  #for j in thread_quads
      let values${n}_$j = four_from(4u * $n * VALUE_LINE + $j * $across + x, VALUE_LINE);
    #for i in thread_rows
      sums[$i][$j] = add_product(sums[$i][$j], values${n}_$j, weights[$i][y][four + $n]);
    #end
  #end
#end
      workgroupBarrier();
    }
  }

#include attention_block_end
}
