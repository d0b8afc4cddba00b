// Puts a phase's pixels in their places among those of the other phases.
fn store(batch: u32, pixel: u32, column: u32, sum: vec4f) {
  let to = destination_of(batch / $groups, pixel);
  if (!to.exists) { return; }
  let first = batch % $groups * $columns + column;
#if in_quads
  result(to.pixel, first, sum);
#else
  #for lane in 4
  if (column + $lane < $columns) { result(to.pixel, first + $lane, sum[$lane]); }
  #end
#end
}
