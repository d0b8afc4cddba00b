// The result holds the other rows already, so each thread writes its own elements of an update. Of
// the updates to one row, only the last is written.
#include slabs

void compute(u32, u32 i, u32 inner) {
  const u32 row = checked_index(i);
  if (row == kNowhere) return;
#if listed
  if (head(row) != i + 1) return;
#else
  for (u32 later = i + 1; later < $count; ++later) {
    if (checked_index(later) == row) return;
  }
#end
  y(0, row, inner, updates(0, i, inner));
}
