// Tiles see the rows in places. For experts, expert_order.cu gives each tile the rows of only one,
// and so some places have none.
static constexpr u32 kNoRow = ~0u;

u32 row_at(u32 place) {
#if sorted
  return order(place);
#else
  return place;
#end
}
