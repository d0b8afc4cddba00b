// A team of threads finds a row's statistics (see `rows`), then goes through it again.

struct Summary {
  f32 mean, reciprocal_deviation;
};

#if center
// Unlike sums of x and x * x, these merge without cancellation (Chan, Golub and LeVeque).
struct Item {
  f32 count, mean, squared_distances;
};

Item item_of(f32 element, u32) { return {1, element, 0}; }

Item combine(Item a, Item b) {
  const f32 count = a.count + b.count, gap = b.mean - a.mean;
  const f32 share = __fdividef(b.count, fmaxf(count, 1));
  return {count, a.mean + gap * share,
          a.squared_distances + b.squared_distances + gap * (a.count * share) * gap};
}

Summary finish(Item total) {
  return {total.mean, rsqrtf(total.squared_distances / total.count + $epsilon)};
}
#else
// The sum of squares.
using Item = f32;

Item item_of(f32 element, u32) { return element * element; }

Item combine(Item a, Item b) { return a + b; }

Summary finish(Item total) { return {0, rsqrtf(total / $length + $epsilon)}; }
#end

Item nothing() { return {}; }

f32 apply(f32 element, Summary row) { return (element - row.mean) * row.reciprocal_deviation; }

#include rows
