// A team of threads finds a row's statistics (see `rows`), then goes through it again.

#if center
// A count, a mean, and the sum of squared distances from it. Unlike sums of x and x * x, these
// merge without cancellation (Chan, Golub and LeVeque).
alias Item = vec3f;

fn item_of(element: f32, position: u32) -> Item { return Item(1.0, element, 0.0); }

fn combine(a: Item, b: Item) -> Item {
  let count = a.x + b.x;
  let share = b.x / max(count, 1.0);
  let gap = b.y - a.y;
  return Item(count, a.y + gap * share, a.z + b.z + gap * (a.x * share) * gap);
}

// The mean, and the reciprocal of the deviation.
fn finish(total: Item) -> vec2f {
  return vec2f(total.y, inverseSqrt(total.z / total.x + $epsilon));
}
#else
// The sum of squares.
alias Item = f32;

fn item_of(element: f32, position: u32) -> Item { return element * element; }

fn combine(a: Item, b: Item) -> Item { return a + b; }

fn finish(total: Item) -> vec2f { return vec2f(0.0, inverseSqrt(total / f32($length) + $epsilon)); }
#end

fn nothing() -> Item { return Item(0); }

fn apply(element: f32, summary: vec2f) -> f32 { return (element - summary.x) * summary.y; }

#include rows
