// The product of 8-bit integers. Unsigned ones are moved into the signed range, zero points too.
// The zero points are taken off at the end:
//   sum((a - a0) * (b - b0)) = sum(a * b) - a0 * sum(b) - b0 * sum(a) + depth * a0 * b0
const ONES = 0x01010101u;

fn load_a(batch: u32, row: u32, word: u32) -> Words {
  let k = 4u * word + vec4u(0, 4, 8, 12);
  var words = Words(0);
#if a_in_quads
  // Unrolled, the reads of single bytes would take seconds to compile.
  for (var i = unseen_zero; i < 4u && !is_past_depth(k[i]); i++) {
    words = select(words, Words(a(batch, row, k[i])), vec4u(0, 1, 2, 3) == vec4u(i));
  }
#else
  if (!is_past_depth(k.x)) { words = a(batch, row, k.x); }
#end
  words ^= Words($a_offset * ONES);
#if ragged_depth
  // In two shifts, as one cannot empty a word.
  let spare = 4u * (vec4u(4) - min($depth - min(k, vec4u($depth)), vec4u(4)));
  words &= (~Words(0) >> spare) >> spare;
#end
  return words;
}

#if b_in_words
// The weights are packed so, and followed by each column's sum.
fn load_b(batch: u32, word: u32, column: u32) -> Words {
  if (is_past_depth(4u * word)) { return Words(0); }
  return b(word, column);
}
#else
fn load_b(batch: u32, word: u32, column: u32) -> Words {
  var words = Words(0);
  #for i in 4
  if (4u * word + $i < $depth) {
    let row = vec4i(b(batch, 4u * word + $i, column)) - $b_offset;
    words |= vec4u(row & vec4i(255)) << vec4u(8 * $i);
  }
  #end
  return words;
}
#end

fn dot_bytes(left: u32, right: Words) -> Sum {
  return Sum(dot4I8Packed(left, right.x), dot4I8Packed(left, right.y), dot4I8Packed(left, right.z),
             dot4I8Packed(left, right.w));
}

fn add_operands(sums: ptr<function, Sums>, left: array<Words, $thread_rows>,
                right: array<array<Words, $thread_quads>, 4>) {
#for k in 4
  #for i in thread_rows
  (*sums).of_a[$i] += dot4I8Packed(ONES, left[$i][$k]);
  #end
  #if !b_in_words
    #for j in thread_quads
  (*sums).of_b[$j] += dot_bytes(ONES, right[$k][$j]);
    #end
  #end
#end
}

// Each team of each split corrects its own sums. The first of them all adds the last term.
fn remove_zero_points(sums: ptr<function, Sums>, tile: Tile, team: u32, y: u32, x: u32) {
  let is_first = tile.split == 0u && team == 0u;
  let depth = select(0i, int_of($depth), is_first);
#if b_in_words
  #for j in thread_quads
  (*sums).of_b[$j] = select(Sum(0), Sum(b(($depth + 3u) / 4u, column_in(tile, x + $j * $across))), is_first);
  #end
#end
#for i in thread_rows
  #for j in thread_quads
  {
    let a0 = i32(a_zero(tile.batch, row_in(tile, y + $i * $down))) - $a_offset;
    let b0 = vec4i(b_zero(tile.batch, column_in(tile, x + $j * $across))) - $b_offset;
    (*sums).quads[$i][$j] -= a0 * (*sums).of_b[$j] + b0 * ((*sums).of_a[$i] - depth * a0);
  }
  #end
#end
}
