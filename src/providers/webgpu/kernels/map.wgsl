// The Maps have their workgroups one after another. Each thread computes one quad of a result.
fn run(group: u32, thread: u32) {
  const GROUP_ELEMENTS = 4u * $threads;
  let counts = $counts;
  var start = group;
#for n in maps
  let groups$n = (counts[$n] + GROUP_ELEMENTS - 1u) / GROUP_ELEMENTS;
  if (start < groups$n) {
    let first = start * GROUP_ELEMENTS + 4u * thread;
    if (first < counts[$n]) { compute$n(first); }
    return;
  }
  start -= groups$n;
#end
}
