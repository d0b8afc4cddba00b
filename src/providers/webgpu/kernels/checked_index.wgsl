// The position in [0, length) that indices[i] names. One that is out of range fails the run.
fn checked_index(i: u32) -> u32 {
  let index = indices(i);
  let wide = $wide_index;
  let position = select(wide, add_64(wide, vec2u($index_limit, 0u)), is_negative_i64(wide));
  if (position.y == 0u && position.x < $index_limit) { return position.x; }

  let extreme = select(0x7fffffffu, 0x80000000u, is_negative_i64(wide));
  report_fault(int_of(select(extreme, wide.x, all(widen_i32(int_of(wide.x)) == wide))));
  return 0u;
}

// The first kernel to fault keeps the report: what goes wrong after it may only be its consequence.
fn report_fault(value: i32) {
  let first = atomicLoad(&$faults[0]);
  if (first == 0u || first == $fault) {
    atomicStore(&$faults[0], $fault);
    atomicStore(&$faults[1], bitcast<u32>(value));
  }
}
