// A matrix product that reads its operands straight into registers: for few rows, few columns or a
// short depth, where threads have too little in common to repay workgroup memory. A workgroup
// computes a tile, and a thread a quad of a few of its rows, over its team's part of the depth.
#include product

#if has_teams
var<workgroup> partials: array<array<Sum, $threads>, $thread_rows>;

// Teams add up in two stages: the first GATHERERS of them collect the rest, then each other.
const GATHERERS = min(${teams}u, 8u);

fn sum_of_teams(i: u32, thread: u32, count: u32, apart: u32) -> Sum {
  var total = partials[i][thread];
  for (var n = 1u; n < count; n++) { total += partials[i][thread + n * apart * $across]; }
  return total;
}
#end

fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let x = thread % $across;
  let team = thread / $across % $teams;
  let y = thread / ($across * $teams);
  let column = column_in(tile, x);

  rehearse(tile, thread);
  var sums: Sums;
  for (var step = 0u; step < $steps; step++) {
    // All loads come before the first use of any.
    var left: array<array<Words, $thread_rows>, $team_quads>;
    var right: array<array<array<Words, 1>, 4>, $team_quads>;
#for q in team_quads
    let k$q = tile.k + step * STEP_DEPTH + 4u * (team + $q * $teams);
  #for k in 4
    right[$q][$k][0] = words_of(load_b(tile.batch, k$q + $k, column));
  #end
  #for i in thread_rows
    left[$q][$i] = words_of(load_a(tile.batch, row_in(tile, y + $i * $down), k$q));
  #end
#end
#for q in team_quads
    accumulate(&sums, left[$q], right[$q]);
#end
  }
#if bytes
  remove_zero_points(&sums, tile, team, y, x);
#end

#if has_teams
  #for i in thread_rows
  partials[$i][thread] = sums.quads[$i][0];
  #end
  workgroupBarrier();
  if (team < GATHERERS) {
  #for i in thread_rows
    partials[$i][thread] = sum_of_teams($i, thread, $teams / GATHERERS, GATHERERS);
  #end
  }
  workgroupBarrier();
  for (var i = team; i < $thread_rows; i += $teams) {
    store_in(tile, y + i * $down, x, sum_of_teams(i, thread - team * $across, GATHERERS, 1u));
  }
#else
  store_sums(&sums, tile, y, x);
#end
}
