// A team of threads finds a row's peak and its sum (see `rows`), then goes through it again.

// The largest element, kept finite, and the sum of exp(element - peak).
struct Item {
  f32 peak, sum;
};
using Summary = Item;

Item nothing() { return {-0x1.fffffep127f, 0}; }

Item item_of(f32 element, u32) {
  if (fabsf(element) < infinity()) return {element, 1};
  return {nothing().peak, element < 0 ? 0 : element - element};
}

Item combine(Item a, Item b) {
  const Item high = b.peak > a.peak ? b : a, low = b.peak > a.peak ? a : b;
  return {high.peak, high.sum + low.sum * expf(low.peak - high.peak)};
}

#if log
Summary finish(Item total) { return {total.peak, logf(total.sum)}; }

f32 apply(f32 element, Summary row) { return (element - row.peak) - row.sum; }
#else
Summary finish(Item total) { return {total.peak, 1 / total.sum}; }

f32 apply(f32 element, Summary row) { return expf(element - row.peak) * row.sum; }
#end

#include rows
