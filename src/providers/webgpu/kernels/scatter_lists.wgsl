// Links the updates of each row into a list. A link is an update's number plus 1, or 0 at the end.
// Each thread clears one head, and in the next dispatch links one update.
#include slabs

#if clear
#if in_place
fn compute(outer: u32, i: u32, inner: u32) { $heads[checked_index(i)] = 0u; }
#else
fn compute(outer: u32, row: u32, inner: u32) { $heads[row] = 0u; }
#end
#else
fn compute(outer: u32, i: u32, inner: u32) {
  let row = checked_index(i);
#if replace
  // Only the last one matters.
  atomicMax(&$heads[row], i + 1u);
#else
  link(i, atomicExchange(&$heads[row], i + 1u));
#end
}
#end
