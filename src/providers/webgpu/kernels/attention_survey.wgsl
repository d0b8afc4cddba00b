// A mask that is added to the scores often leaves a query only a few keys with any weight. The first
// dispatch surveys each position, and the second finds the keys that a block of queries needs. Others
// are left out only if no product could make up for the mask, and all the operands are finite.
//
// A survey is four words, and several combine by taking the largest of each:
//   x, y  how far from the end the needed keys begin, and where they end
//   z     the complement of the least margin by which a key was left out
//   w     the largest sum of squares of a quad of the operands, or a NaN
var<workgroup> combined: array<atomic<u32>, 4>;

fn survey_of_group(own: vec4u, thread: u32) -> vec4u {
  if (thread < 4u) { atomicStore(&combined[thread], 0u); }
  workgroupBarrier();
#for i in 4
  atomicMax(&combined[$i], own[$i]);
#end
  workgroupBarrier();
  return vec4u(atomicLoad(&combined[0]), atomicLoad(&combined[1]), atomicLoad(&combined[2]), atomicLoad(&combined[3]));
}

#if of_positions
// Margins are halved, so that none overflows. A key that is this far behind has no weight.
const LEAST_MARGIN = 128.0;
const MOST_MARGIN = 1e30;

fn run(group: u32, thread: u32) {
  let batch = group / $positions;
  let position = group % $positions;
  let query = min(position, $queries - 1u);
  let key = min(position, $keys - 1u);
  var own = vec4u();
  for (var i = 4u * thread; i < $width0; i += 4u * $threads) { own.w = max(own.w, size_of(operand0(batch, query, i))); }
  for (var i = 4u * thread; i < $width1; i += 4u * $threads) { own.w = max(own.w, size_of(operand1(batch, key, i))); }
  for (var i = 4u * thread; i < $width2; i += 4u * $threads) { own.w = max(own.w, size_of(operand2(batch, key, i))); }

  // Any key's bias will do to measure from. A mask that shows some key nearly always shows one of these.
  let likely = vec3u(0u, $keys - min($queries - query, $keys), $keys - 1u);
  var top = -0x1.fffffep127f;
  #for i in 3
  let bias$i = bias(batch, query, likely[$i]);
  top = select(top, max(top, bias$i), is_finite(bias$i));
  #end
  for (var first = thread; first < $keys; first += 4u * $threads) {
  #for i in 4
    let key$i = min(first + $i * $threads, $keys - 1u);
    let added$i = bias(batch, query, key$i);
    let endless$i = select(0.0, MOST_MARGIN, bitcast<u32>(added$i) == 0xff800000u);
    let margin$i = select(endless$i, min(0.5 * top - 0.5 * added$i, MOST_MARGIN), is_finite(added$i));
    own = max(own, select(vec4u($keys - key$i, key$i + 1u, 0u, 0u), vec4u(0u, 0u, ~bitcast<u32>(margin$i), 0u),
                          margin$i > LEAST_MARGIN));
  #end
  }
  let whole = survey_of_group(own, thread);
  if (thread == 0u) { $surveys[group] = whole; }
}

fn size_of(quad: vec4f) -> u32 { return magnitude_bits(dot(quad, quad)); }
#else
fn run(group: u32, thread: u32) {
  var own = vec4u();
  for (var position = thread; position < $positions; position += $threads) {
    let survey = $surveys[group / $blocks * $positions + position];
    own = max(own, select(vec4u(0u, 0u, 0u, survey.w), survey, position / $block_queries == group % $blocks));
  }
  let whole = survey_of_group(own, thread);
  let is_safe = whole.z != 0u && whole.w < bitcast<u32>(float_of(~whole.z) * $size_per_margin);
  if (thread == 0u) { $needed[group] = select(vec2u(0u, $keys), vec2u($keys - whole.x, whole.y), is_safe); }
}
#end
