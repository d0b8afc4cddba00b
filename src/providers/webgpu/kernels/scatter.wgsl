// Each thread computes its own elements of the result, so updates never race. It finds the updates
// of its row by reading all the indices if they are few, and else in the row's list.
#include slabs

#if replace
fn updated(value: $x_type, update: $x_type) -> $x_type { return update; }
#else
#include lanewise
fn updated(value: $x_type, update: $x_type) -> $x_type { return combine_lanes(value, update); }
#end

fn compute(outer: u32, row: u32, inner: u32) {
  var value = x(outer, row, inner);
#if listed
  var next = head(row);
  while (next != 0u) {
    value = updated(value, updates(outer, next - 1u, inner));
#if replace
    next = 0u;
#else
    next = link(next - 1u);
#end
  }
#else
  for (var i = 0u; i < $count; i++) {
    if (checked_index(i) == row) { value = updated(value, updates(outer, i, inner)); }
  }
#end
  y(outer, row, inner, value);
}
