// Each thread computes one quad of the result.
fn run(group: u32, thread: u32) {
  let first = 4u * (group * $threads + thread);
  if (first < $count) { compute(first); }
}
