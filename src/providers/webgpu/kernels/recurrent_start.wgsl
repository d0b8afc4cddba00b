// Fills the memory for recurrent.wgsl. A row with no steps ends as it starts.
#include slabs
#include recurrent_memory

fn compute(row: u32, index: u32, inner: u32) {
  $memory[at(row, COUNTS, index)] = 0.0;
  if (index >= UNITS) { return; }
  $memory[at(row, 0u, index)] = first_state(row, index);
  last_state(row, index, first_state(row, index));
#if lstm
  $memory[at(row, EXTRA, index)] = first_cell(row, index);
  last_cell(row, index, first_cell(row, index));
#end
}
