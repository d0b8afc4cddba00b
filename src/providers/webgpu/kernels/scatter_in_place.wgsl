// The result holds the other rows already, so each thread writes its own elements of an update. Of
// the updates to one row, only the last is written.
#include slabs

fn compute(outer: u32, i: u32, inner: u32) {
  let row = checked_index(i);
#if listed
  if (head(row) != i + 1u) { return; }
#else
  for (var later = i + 1u; later < $count; later++) {
    if (checked_index(later) == row) { return; }
  }
#end
  y(outer, row, inner, updates(outer, i, inner));
}
