// One round of a merge sort that keeps only the first k of each sorted run. A run covers `span`
// elements of a line, and has `slots` for the positions of its best. Each thread takes one slot,
// and counts the entries that precede its own in the runs being merged: that is its new slot.
#include slabs
#include order_key

fn entry_at(line: u32, run: u32, slot: u32) -> vec3u {
#if first_round
  let position = run;
#else
  let position = old_runs(line, run * $slots + slot);
#end
  return vec3u(order_key(x(line, position)), position);
}

fn entries_in(run: u32) -> u32 { return min($slots, $length - run * $span); }

fn count_preceding(line: u32, run: u32, entry: vec3u) -> u32 {
#if first_round
  return u32(precedes(entry_at(line, run, 0u), entry));
#else
  var low = 0u;
  var high = entries_in(run);
  while (low < high) {
    let middle = (low + high) / 2u;
    if (precedes(entry_at(line, run, middle), entry)) { low = middle + 1u; } else { high = middle; }
  }
  return low;
#end
}

fn compute(line: u32, index: u32, inner: u32) {
  let own_run = index / $slots;
  let slot = index % $slots;
  if (slot >= entries_in(own_run)) { return; }
  let entry = entry_at(line, own_run, slot);

  let new_run = own_run / $ways;
  var rank = slot;
  for (var other = new_run * $ways; other < min((new_run + 1u) * $ways, $runs); other++) {
    if (other != own_run) { rank += count_preceding(line, other, entry); }
    if (rank >= $k) { return; }
  }
#if last_round
  values(line, rank, x(line, entry.z));
  positions(line, rank, vec2u(entry.z, 0u));
#else
  new_runs(line, new_run * $new_slots + rank, entry.z);
#end
}
