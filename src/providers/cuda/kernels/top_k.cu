// One round of a merge sort that keeps only the first k of each sorted run. A run covers `span`
// elements of a line, and has slots for the positions of its best. Each thread takes one slot, and
// counts the entries that precede its own in the runs being merged: that is its new slot.
#include slabs
#include ranking

u32 entries_in(u32 run) { return Min($slots, $length - run * $span); }

Entry entry_at(u32 line, u32 run, u32 slot) {
#if first_round
  const u32 position = run;
#else
  const u32 position = old_runs(line, run * $slots + slot);
#end
  return {x(line, position), position};
}

u32 count_preceding(u32 line, u32 run, Entry entry) {
  u32 low = 0, high = $first_round ? 1 : entries_in(run);
  while (low < high) {
    const u32 middle = low + (high - low) / 2;
    precedes(entry_at(line, run, middle), entry) ? low = middle + 1 : high = middle;
  }
  return low;
}

void compute(u32 line, u32 index, u32) {
  const u32 own_run = index / $slots, new_run = own_run / $ways;
  u32 rank = index % $slots;
  if (rank >= entries_in(own_run)) return;
  const Entry entry = entry_at(line, own_run, rank);

  const u32 end = Min((new_run + 1) * $ways, $runs);
  for (u32 run = new_run * $ways; run < end; ++run) {
    if (run != own_run) rank += count_preceding(line, run, entry);
    if (rank >= $k) return;
  }
#if last_round
  values(line, rank, entry.element);
  positions(line, rank, entry.position);
#else
  new_runs(line, new_run * $new_slots + rank, entry.position);
#end
}
