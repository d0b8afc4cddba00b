// The Maps have their workgroups one after another. Each thread computes one quad of a result.
void run(u32 group, u32 thread) {
  constexpr u32 kGroupElements = 4 * $threads;
  const auto counts = $counts;
#for n in maps
  const u32 groups$n = (counts[$n] + kGroupElements - 1) / kGroupElements;
  if (group < groups$n) {
    const u32 first = group * kGroupElements + 4 * thread;
    if (first < counts[$n]) compute$n(first);
    return;
  }
  group -= groups$n;
#end
}
