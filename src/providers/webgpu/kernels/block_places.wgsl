// The tiles see the rows in places. For experts, expert_order.wgsl gives each tile the rows of only
// one, and so some places have none.
const NO_ROW = 0xffffffffu;

fn row_at(place: u32) -> u32 {
#if sorted
  return order(place);
#else
  return select(NO_ROW, place, place < $places);
#end
}
