// Each thread computes its own elements of the result, so updates never race. It finds the updates
// of its row by reading all the indices if they are few, and else in the row's list.
#include slabs

void apply($x_type& value, $x_type update) {
#if replace
  value = update;
#else
  for (u32 lane = 0; lane < $width; ++lane) value[lane] = combine(value[lane], update[lane]);
#end
}

void compute(u32, u32 row, u32 inner) {
  auto value = x(0, row, inner);
#if listed
  #if replace
  if (const u32 last = head(row)) apply(value, updates(0, last - 1, inner));
  #else
  for (u32 next = head(row); next != 0; next = link(next - 1)) apply(value, updates(0, next - 1, inner));
  #end
#else
  for (u32 i = 0; i < $count; ++i) {
    if (checked_index(i) == row) apply(value, updates(0, i, inner));
  }
#end
  y(0, row, inner, value);
}
