// Teams of threads fold each row into one item (gpu/teams.h). The including file defines
//
//   Item                           of up to four words
//   nothing()                      the item of an empty row
//   item_of(element, position)
//   combine(Item, Item)            associative and commutative
//   Summary finish(Item)           the row's result, unless elementwise
//   apply(element, Summary)        if elementwise, an element's result
//   tell(Summary)                  if it has more results, writes those
//
// A long row is split into parts. The first dispatch writes an item for each, and the second
// reads them.

// One for each row of a job.
struct Items {
  Item rows[$width];
};

static constexpr u32 kTeam = $team, kTeams = $threads / kTeam;
// Neighbouring threads read neighbouring memory: they are one team, or if across, several.
static constexpr u32 kMemberStride = $across ? kTeams : 1, kTeamStride = $across ? 1 : kTeam;

void absorb(Items& totals, const Items& other) {
  for (u32 row = 0; row < $width; ++row) totals.rows[row] = combine(totals.rows[row], other.rows[row]);
}

// Gives every member of a team the combination of all their items.
Items combine_in_team(Items totals, u32 thread) {
  constexpr u32 kSpan = kTeam * kMemberStride, kFar = kMemberStride > kWarp ? kMemberStride : kWarp;
  for (u32 bits = kMemberStride; bits < kSpan && bits < kWarp; bits *= 2) {
    absorb(totals, partners(totals, bits));
  }
  if (kSpan <= kFar) return totals;
  __shared__ Items exchange[$threads];
  exchange[thread] = totals;
  __syncthreads();
  const u32 first = thread / kSpan * kSpan + thread % kFar;
  totals = exchange[first];
  for (u32 away = kFar; away < kSpan; away += kFar) absorb(totals, exchange[first + away]);
  return totals;
}

#if reads_x
$x_type quad_at(u32 job, u32 turn) {
  const u32 line = $across ? turn : job, first = 4 * ($across ? job : turn);
  auto quad = x(line, first);
#if residual
  add_scaled(quad, 1, residual(line, first));
#end
  return quad;
}

void fold_elements(Items& totals, u32 job, u32 first_turn) {
#pragma unroll 4
  for (u32 turn = first_turn; turn < $turns; turn += kTeam * $parts) {
    const auto quad = quad_at(job, turn);
    Item items[4];
    for (u32 lane = 0; lane < 4; ++lane) {
#if across
      totals.rows[lane] = combine(totals.rows[lane], item_of(quad[lane], turn));
#else
      const u32 position = 4 * turn + lane;
      items[lane] = $ragged && position >= $length ? nothing() : item_of(quad[lane], position);
#end
    }
#if !across
    absorb(totals, {{combine(combine(items[0], items[1]), combine(items[2], items[3]))}});
#end
  }
}
#end

#if !writes_items
void write_results(u32 job, u32 first_turn, const Items& totals) {
  Lanes<Summary, $width> summaries;
  for (u32 row = 0; row < $width; ++row) summaries[row] = finish(totals.rows[row]);
  #if tells
  if (first_turn == 0) tell(summaries[0]);
  #end
  #if elementwise
  for (u32 turn = first_turn; turn < $turns; turn += kTeam * $parts) {
    const Quad quad = quad_at(job, turn);
    $y_type results;
    for (u32 lane = 0; lane < 4; ++lane) results[lane] = apply(quad[lane], summaries[lane % $width]);
    $across ? y(turn, 4 * job, results) : y(job, 4 * turn, results);
  }
  #else
  if (first_turn == 0) y($width * job, summaries);
  #end
}
#end

void run(u32 group, u32 thread) {
  const u32 job = group % $groups_per_part * kTeams + thread / kTeamStride % kTeams;
  const u32 part = group / $groups_per_part, member = thread / kMemberStride % kTeam;
  Items totals;
  for (Item& item : totals.rows) item = nothing();
  // A team with no job still has to meet the others.
  if (job < $jobs) {
#if reads_items
    for (u32 other = member; other < $parts; other += kTeam) {
      absorb(totals, static_cast<const Items*>($items)[job * $parts + other]);
    }
#else
    fold_elements(totals, job, part * kTeam + member);
#end
  }
  totals = combine_in_team(totals, thread);
  if (job >= $jobs) return;
#if writes_items
  if (member == 0) static_cast<Items*>($items)[job * $parts + part] = totals;
#else
  write_results(job, part * kTeam + member, totals);
#end
}
