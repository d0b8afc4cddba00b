// Links the updates of each row into a list. A link is an update's number plus 1, or 0 at the end.
// Each thread clears one head, and in the next dispatch links one update.
#include slabs

void compute(u32, u32 i, u32) {
  u32* heads = static_cast<u32*>($heads);
#if clear
  #if in_place
  i = checked_index(i);
  if (i == kNowhere) return;
  #end
  heads[i] = 0;
#else
  const u32 row = checked_index(i);
  if (row == kNowhere) return;
  #if replace
  // Only the last one matters.
  atomicMax(&heads[row], i + 1);
  #else
  link(i, atomicExch(&heads[row], i + 1));
  #end
#end
}
