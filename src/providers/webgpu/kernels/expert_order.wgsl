// One workgroup sorts the rows by expert, and starts each expert's on a new tile. Their order in a
// tile may vary, and bears on no result.
const NO_ROW = 0xffffffffu;

// First each expert's count of rows, then its next free place.
var<workgroup> counters: array<atomic<u32>, $experts>;

fn counter_of(row: u32) -> u32 { return min(choices(row).x, $experts - 1u); }

fn run(group: u32, thread: u32) {
  for (var expert = thread; expert < $experts; expert += $threads) { atomicStore(&counters[expert], 0u); }
  for (var place = thread; place < $places; place += $threads) { order(place, NO_ROW); }
  storageBarrier();
  workgroupBarrier();
  for (var row = thread; row < $rows; row += $threads) { atomicAdd(&counters[counter_of(row)], 1u); }
  workgroupBarrier();
  if (thread == 0u) {
    var place = 0u;
    for (var expert = 0u; expert < $experts; expert++) {
      place += (atomicExchange(&counters[expert], place) + $tile_rows - 1u) / $tile_rows * $tile_rows;
    }
  }
  workgroupBarrier();
  for (var row = thread; row < $rows; row += $threads) {
    order(atomicAdd(&counters[counter_of(row)], 1u), row);
  }
}
