// A team of threads finds each row's best element (see `rows`).

// An element's key, then its position. Of two items the lower one wins.
alias Item = vec3u;

#include order_key

fn nothing() -> Item { return Item(0xffffffffu); }

// Complemented, the last position is the lowest.
fn tie_breaker(position: u32) -> u32 {
#if last
  return position ^ 0x7fffffffu;
#else
  return position;
#end
}

fn item_of(element: $element, position: u32) -> Item {
#if is_float
  // NaN wins either way.
  if (is_nan(element)) { return Item(0u, 0u, tie_breaker(position)); }
#end
  return Item(order_key(element), tie_breaker(position));
}

fn combine(a: Item, b: Item) -> Item { return select(b, a, precedes(a, b)); }

fn finish(best: Item) -> vec2u { return vec2u(tie_breaker(best.z), 0u); }

#include rows
