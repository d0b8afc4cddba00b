// Copies out what recurrent.wgsl leaves in its memory. Each thread takes one unit of a row.
#include slabs

fn compute(row: u32, unit: u32, inner: u32) {
  last_state(row, unit, memory(row, 0u, unit));
#if lstm
  last_cell(row, unit, memory(row, 1u, unit));
#end
}
