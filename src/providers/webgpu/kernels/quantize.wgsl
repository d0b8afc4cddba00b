// The whole tensor is one row (see `rows`). An item is the least and the greatest of some elements and zero.
alias Item = vec2f;

fn nothing() -> Item { return Item(0); }
fn item_of(element: f32, position: u32) -> Item { return Item(element); }
fn combine(a: Item, b: Item) -> Item { return Item(min_f32(a.x, b.x), max_f32(a.y, b.y)); }

struct Summary { scale: f32, zero: f32 }

// A NaN gives zero, as it does in a Cast.
fn apply(x: f32, summary: Summary) -> u32 {
  let level = round(div_f32(x, summary.scale)) + summary.zero;
  return select(u32(clamp(level, 0.0, 255.0)), 0u, is_nan(level));
}

fn finish(range: Item) -> Summary {
  let scale = select(div_f32(range.y - range.x, 255.0), 1.0, ordered(range.x, range.y) && range.x == range.y);
  return Summary(scale, f32(apply(-range.x, Summary(scale, 0.0))));
}

#if tells
fn tell(summary: Summary) {
  result1(0u, summary.scale);
  result2(0u, u32(summary.zero));
}
#end

#include rows
