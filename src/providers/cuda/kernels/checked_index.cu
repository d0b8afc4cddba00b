static constexpr u32 kNowhere = ~0u;

// The position that indices[i] names. One that is out of range gives kNowhere, and fails the run.
u32 checked_index(u32 i) {
  const i64 index = indices(i), position = index < 0 ? index + $index_limit : index;
  if (u64(position) < $index_limit) return position;
  const u32 shown = Max<i64>(Min<i64>(index, 0x7fffffff), -0x80000000ll);
  *static_cast<volatile u64*>($faults) = u64(shown) << 32 | $fault;
  return kNowhere;
}
