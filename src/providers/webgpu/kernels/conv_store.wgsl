// Each group's columns follow those of the group before it.
fn store(group: u32, pixel: u32, column: u32, sum: $sum_quad) {
#if in_quads
  result(pixel, group * $columns + column, sum);
#else
  #for lane in 4
  if (column + $lane < $columns) { result(pixel, group * $columns + column + $lane, sum[$lane]); }
  #end
#end
}
