// The first kernel to fault keeps the report: what goes wrong after it may only be its consequence.
fn report_fault(value: i32) {
  let first = atomicLoad(&$faults[0]);
  if (first == 0u || first == $fault_id) {
    atomicStore(&$faults[0], $fault_id);
    atomicStore(&$faults[1], bitcast<u32>(value));
  }
}
