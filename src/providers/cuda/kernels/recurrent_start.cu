// Fills the memory for recurrent.cu. A row with no steps ends as it starts.
#include slabs
#include recurrent_memory

void compute(u32 row, u32 index, u32) {
  memory_of(row).dispatches[index] = 0;
  if (index >= kUnits) return;
  last_state(row, index, memory_of(row).states[0][index] = first_state(row, index));
#if lstm
  last_cell(row, index, memory_of(row).extra[index] = first_cell(row, index));
#end
}
