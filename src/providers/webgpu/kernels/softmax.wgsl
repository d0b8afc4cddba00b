// A team of threads finds a row's peak and its sum (see `rows`), then goes through it again.

// The largest element, kept finite, and the sum of exp(element - largest).
alias Item = vec2f;

const lowest = -0x1.fffffep127f;

// exp(x) for x <= 0, which may be minus infinity.
fn weight_of(x: f32) -> f32 { return exp(max(x, -110.0)); }

fn nothing() -> Item { return Item(lowest, 0.0); }

fn item_of(element: f32, position: u32) -> Item {
  if (is_finite(element)) { return Item(element, 1.0); }
  let masked = bitcast<u32>(element) == 0xff800000u;
  return Item(lowest, nan_unless(masked, 0.0));
}

fn combine(a: Item, b: Item) -> Item {
  let high = select(a, b, b.x > a.x);
  let low = select(b, a, b.x > a.x);
  return Item(high.x, high.y + low.y * weight_of(low.x - high.x));
}

// A row that is all minus infinity gives NaN, as exp(x) / sum(exp(x)) does.
#if log
fn finish(total: Item) -> vec2f { return vec2f(total.x, nan_unless(total.y > 0.0, log_f32(total.y))); }

fn apply(element: f32, summary: vec2f) -> f32 { return (element - summary.x) - summary.y; }
#else
fn finish(total: Item) -> vec2f { return vec2f(total.x, nan_unless(total.y > 0.0, 1.0 / total.y)); }

fn apply(element: f32, summary: vec2f) -> f32 { return weight_of(element - summary.x) * summary.y; }
#end

#include rows
