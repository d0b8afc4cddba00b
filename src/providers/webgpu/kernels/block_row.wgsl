// A product a row at a time, for decoding. A team's threads keep the row in their registers, a
// few pieces each, and stream columns past it. The next columns load while the team adds up these.
#include block_weights
#include block_input

const TEAMS = $threads / ${lanes}u;

// Each team has a quad of columns: every lane's sums for it, then those of a few gatherers.
var<workgroup> partials: array<array<vec4f, $lanes>, TEAMS>;
var<workgroup> gathered: array<array<vec4f, $gatherers>, TEAMS>;

alias Pieces = array<array<Piece, $turns>, 4>;
alias Share = array<array<vec4f, $piece_quads>, $turns>;

fn fetch(expert: u32, first_column: u32, lane: u32) -> Pieces {
  var pieces: Pieces;
#for c in 4
  #for t in turns
  pieces[$c][$t] = piece_at(expert, first_column + $c, lane + $t * $lanes);
  #end
#end
  return pieces;
}

fn share_of_row(row: u32, lane: u32, thread: u32) -> Share {
#for t in turns
  #for j in piece_quads
  let k${t}_$j = (lane + $t * $lanes) * $piece + 4u * $j;
  let operands${t}_$j = operands_at(row, k${t}_$j);
  #end
#end
  var summary: Summary;
#if center
  var sum = vec4f();
  #for t in turns
    #for j in piece_quads
  sum += within_depth(k${t}_$j, operands${t}_$j.first);
    #end
  #end
  summary.mean = mean_of_row(dot(sum, vec4f(1.0)), thread);
#end
#if norm
  var squares = 0.0;
  #for t in turns
    #for j in piece_quads
  squares += squares_of(operands${t}_$j.first, k${t}_$j, summary.mean);
    #end
  #end
  summary.factor = inverseSqrt(mean_of_row(squares, thread) + $epsilon);
#end
  var share: Share;
#for t in turns
  #for j in piece_quads
  share[$t][$j] = input_of(operands${t}_$j, k${t}_$j, summary);
  #end
#end
  return share;
}

fn product_of(piece: Piece, inputs: array<vec4f, $piece_quads>) -> f32 {
  var sum = 0.0;
#for j in piece_quads
  let levels$j = levels_of(piece, $j);
  #for n in 4
  sum += levels$j[$n] * inputs[$j][$n];
  #end
#end
  return sum * scale_of(piece);
}

fn gather(item: u32) {
  let quad = item / $gatherers;
  let gatherer = item % $gatherers;
  var sum = vec4f();
#for n in gathered_lanes
  if (has_lane(gatherer, $n)) { sum += partials[quad][gatherer + $n * $gatherers]; }
#end
  gathered[quad][gatherer] = sum;
}

fn store_quad(row: u32, expert: u32, first_column: u32, quad: u32) {
  var sum = vec4f();
#for n in gatherers
  sum += gathered[quad][$n];
#end
  let column = first_column + 4u * quad;
  if (column < $columns) { store(0u, row, column, with_bias(sum, expert, column)); }
}

fn run(group: u32, thread: u32) {
  let row = group % $rows;
  let expert = expert_of(row);
  let lane = thread % $lanes;
  let team = thread / $lanes;
  let own_column = 4u * team;
  var first_column = group / $rows * $rounds * 4u * TEAMS;
  var pieces = fetch(expert, first_column + own_column, lane);
  let share = share_of_row(row, lane, thread);

#if more_rounds
  for (var round = 1u; round <= $rounds; round++)
#end
  {
    var sums = vec4f();
#for c in 4
  #for t in turns
    sums[$c] += product_of(pieces[$c][$t], share[$t]);
  #end
#end
    partials[team][lane] = sums;
#if more_rounds
    if (round < $rounds) { pieces = fetch(expert, first_column + 4u * TEAMS + own_column, lane); }
#end
    workgroupBarrier();
    if (thread < TEAMS * $gatherers) { gather(thread); }
    workgroupBarrier();
    if (thread < TEAMS) { store_quad(row, expert, first_column, thread); }
    first_column += 4u * TEAMS;
  }
}
