// A team of threads folds each row into one item, and a workgroup has as many teams as fit
// (gpu/teams.h). The file that includes this defines
//
//   Item                                  a scalar or a vector of 32-bit numbers
//   nothing() -> Item                     the item of an empty row
//   item_of(element, position) -> Item
//   combine(Item, Item) -> Item           associative and commutative
//   finish(Item)                          the row's result or, if elementwise, its summary
//   apply(element, summary)               if elementwise, an element's result
//
// A long row is split into parts. The first dispatch writes an item for each, and the second
// reads them.

// One for each row of a job.
alias Items = array<Item, $width>;

const team = ${team}u;
const teams = $threads / team;
// Neighbouring threads read neighbouring memory: they are one team, or if across, several.
#if across
const member_stride = teams;
const team_stride = 1u;
#else
const member_stride = 1u;
const team_stride = team;
#end

var<workgroup> exchange: array<Items, $threads>;

fn combine_each(a: Items, b: Items) -> Items {
  var both: Items;
#for row in width
  both[$row] = combine(a[$row], b[$row]);
#end
  return both;
}

// Gives every member of a team the combination of all their items.
fn combine_in_team(items: Items, thread: u32, lanes: u32) -> Items {
  const span = team * member_stride;
  var totals = items;
  var stride = member_stride;
#if subgroups
  // This takes a subgroup to be a run of neighbouring threads, as it is in a 1-D workgroup.
  for (; stride < min(lanes, span); stride *= 2u) {
#for row in width
    totals[$row] = combine(totals[$row], subgroupShuffleXor(totals[$row], stride));
#end
  }
#end
  while (stride < span) {
    let ways = min(span / stride, 8u);
    let first = thread & ~((ways - 1u) * stride);
    exchange[thread] = totals;
    workgroupBarrier();
    totals = exchange[first];
    for (var way = 1u; way < ways; way++) {
      totals = combine_each(totals, exchange[first + way * stride]);
    }
    workgroupBarrier();
    stride *= ways;
  }
  return totals;
}

#if reads_x
fn read_quad(job: u32, turn: u32) -> $x_type {
#if across
  let at = vec2u(turn, 4u * job);
#else
  let at = vec2u(job, 4u * turn);
#end
#if residual
  return x(at[0], at[1]) + residual(at[0], at[1]);
#else
  return x(at[0], at[1]);
#end
}

fn item_along(element: $element, position: u32) -> Item {
#if ragged
  return select(nothing(), item_of(element, position), position < $length);
#else
  return item_of(element, position);
#end
}

fn fold_elements(job: u32, first_turn: u32) -> Items {
  var totals: Items;
#for row in width
  totals[$row] = nothing();
#end
  for (var turn = first_turn; turn < $turns; turn += team * $parts) {
    let quad = read_quad(job, turn);
#if across
#for row in 4
    totals[$row] = combine(totals[$row], item_of(quad[$row], turn));
#end
#else
#for lane in 4
    let item$lane = item_along(quad[$lane], 4u * turn + $lane);
#end
    totals[0] = combine(totals[0], combine(combine(item0, item1), combine(item2, item3)));
#end
  }
  return totals;
}
#end

#if reads_items
fn fold_parts(job: u32, member: u32) -> Items {
  var totals: Items;
#for row in width
  totals[$row] = nothing();
#end
  for (var part = member; part < $parts; part += team) {
#for row in width
    totals[$row] = combine(totals[$row], $items[(job * $parts + part) * $width + $row]);
#end
  }
  return totals;
}
#end

#if !writes_items
fn write_results(job: u32, first_turn: u32, totals: Items) {
#for row in width
  let summary$row = finish(totals[$row]);
#end
#if elementwise
  for (var turn = first_turn; turn < $turns; turn += team * $parts) {
    let quad = read_quad(job, turn);
#if across
    y(turn, 4u * job, $y_type(apply(quad[0], summary0), apply(quad[1], summary1),
                            apply(quad[2], summary2), apply(quad[3], summary3)));
#else
    y(job, 4u * turn, $y_type(apply(quad[0], summary0), apply(quad[1], summary0),
                            apply(quad[2], summary0), apply(quad[3], summary0)));
#end
  }
#else
  if (first_turn != 0u) { return; }
#if across
  y(4u * job, $y_type(summary0, summary1, summary2, summary3));
#else
  y(job, summary0);
#end
#end
}
#end

#if subgroups
fn run(group: u32, thread: u32, lane: u32, lanes: u32) {
#else
fn run(group: u32, thread: u32) {
  let lanes = 1u;
#end
  let job = group % $groups_per_part * teams + thread / team_stride % teams;
  let part = group / $groups_per_part;
  let member = thread / member_stride % team;
  let first_turn = part * team + member;

  // A team with no job still has to meet the others at their barriers.
  var totals: Items;
  if (job < $jobs) {
#if reads_items
    totals = fold_parts(job, member);
#else
    totals = fold_elements(job, first_turn);
#end
  }
#if teamwork
  totals = combine_in_team(totals, thread, lanes);
#end
  if (job >= $jobs) { return; }

#if writes_items
  if (member != 0u) { return; }
#for row in width
  $items[(job * $parts + part) * $width + $row] = totals[$row];
#end
#else
  write_results(job, first_turn, totals);
#end
}
