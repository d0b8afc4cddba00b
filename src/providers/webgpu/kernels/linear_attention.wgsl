// A workgroup takes a few quads of one head's columns through all the tokens, a chunk at a time.
// A team has one quad, and each of its lanes some rows: four for each quad of a key that it takes.
const KEY_QUADS = ${lanes}u * $lane_quads;
const STRIPS = (${column_quads}u + $teams - 1u) / $teams;

struct Token {
  q: array<vec4f, KEY_QUADS>,
  k: array<vec4f, KEY_QUADS>,
#if decays_by_row
  decays: array<vec4f, KEY_QUADS>,
#end
  v: array<vec4f, $teams>,
  // Each lane's part of the result.
  outputs: array<array<vec4f, $teams>, $lanes>,
  decay: f32,
  beta: f32,
}
var<workgroup> staged: array<Token, $chunk>;
// Each lane's part of what a key reads from the state. Tokens take the two sides in turn.
var<workgroup> reads: array<array<array<vec4f, $teams>, $lanes>, 2>;

struct Place { batch: u32, head: u32, first_quad: u32 }

// Past the depth, the queries and keys are zero.
fn stage(at: Place, first: u32, count: u32, thread: u32) {
  for (var item = thread; item < count * KEY_QUADS; item += $threads) {
    let n = item / KEY_QUADS;
    let quad = item % KEY_QUADS;
    let start = min(4u * quad, ($depth - 1u) & ~3u);
    let inside = 4u * quad < $depth;
    staged[n].q[quad] = select(vec4f(), q(at.batch, first + n, at.head / $heads_per_query, start), inside);
    staged[n].k[quad] = select(vec4f(), k(at.batch, first + n, at.head / $heads_per_key, start), inside);
#if decays_by_row
    let logs = decay(at.batch, first + n, at.head, start);
    staged[n].decays[quad] = vec4f(exp_f32(logs.x), exp_f32(logs.y), exp_f32(logs.z), exp_f32(logs.w));
#end
  }
  for (var item = thread; item < count * $teams; item += $threads) {
    let quad = min(at.first_quad + item % $teams, $column_quads - 1u);
    staged[item / $teams].v[item % $teams] = v(at.batch, first + item / $teams, at.head, 4u * quad);
  }
  for (var n = thread; n < count; n += $threads) {
#if decays_whole
    staged[n].decay = exp_f32(decay(at.batch, first + n, at.head, 0u));
#end
#if corrects
    staged[n].beta = beta(at.batch, first + n, at.head);
#end
  }
}

fn write_results(at: Place, first: u32, count: u32, thread: u32) {
  for (var item = thread; item < count * $teams; item += $threads) {
    let quad = at.first_quad + item % $teams;
    var sum = vec4f();
#for lane in lanes
    sum += staged[item / $teams].outputs[$lane][item % $teams];
#end
    if (quad < $column_quads) { y(at.batch, first + item / $teams, at.head, 4u * quad, $scale * sum); }
  }
}

// Rows past the depth must stay zero, even where an infinity is written.
fn has_row(row: u32) -> bool { return 4u * KEY_QUADS == $depth || row < $depth; }

fn run(group: u32, thread: u32) {
  let at = Place(group / STRIPS / $heads, group / STRIPS % $heads, group % STRIPS * $teams);
  let team = thread % $teams;
  let lane = thread / $teams;
  let column = 4u * min(at.first_quad + team, $column_quads - 1u);
#for j in lane_quads
  let quad$j = lane + $j * $lanes;
  var state$j: mat4x4f;
  #for r in 4
  if (has_row(4u * quad$j + $r)) { state$j[$r] = first_state(at.batch, at.head, 4u * quad$j + $r, column); }
  #end
#end

  for (var first = 0u; first < $tokens; first += $chunk) {
    let count = min($tokens - first, ${chunk}u);
    stage(at, first, count, thread);
    workgroupBarrier();
    for (var n = 0u; n < count; n++) {
      var read = vec4f();
#for j in lane_quads
      let key$j = staged[n].k[quad$j];
  #for r in 4
    #if decays_by_row
      if (has_row(4u * quad$j + $r)) { state$j[$r] *= staged[n].decays[quad$j][$r]; }
    #end
    #if decays_whole
      if (has_row(4u * quad$j + $r)) { state$j[$r] *= staged[n].decay; }
    #end
  #end
      read += state$j * key$j;
#end
      var written = staged[n].v[team];
#if corrects
      reads[n % 2u][lane][team] = read;
      workgroupBarrier();
      read = vec4f();
  #for other in lanes
      read += reads[n % 2u][$other][team];
  #end
      written = staged[n].beta * (written - read);
#end
      var output = vec4f();
#for j in lane_quads
  #for r in 4
      if (has_row(4u * quad$j + $r)) { state$j[$r] += key$j[$r] * written; }
  #end
      output += state$j * staged[n].q[quad$j];
#end
      staged[n].outputs[lane][team] = output;
    }
    workgroupBarrier();
    write_results(at, first, count, thread);
  }

  if (at.first_quad + team >= $column_quads) { return; }
#for j in lane_quads
  #for r in 4
  if (has_row(4u * quad$j + $r)) { last_state(at.batch, at.head, 4u * quad$j + $r, column, state$j[$r]); }
  #end
#end
}
