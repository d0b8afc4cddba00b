// The whole tensor is one row (see `rows`). An item is the least and the greatest of some elements and zero.
struct Item {
  f32 low, high;
};

struct Summary {
  f32 scale, zero;
};

Item nothing() { return {}; }
Item item_of(f32 element, u32) { return {element, element}; }
Item combine(Item a, Item b) { return {Min(a.low, b.low), Max(a.high, b.high)}; }

// A NaN gives zero, as it does in a Cast.
u32 apply(f32 x, Summary summary) { return fminf(fmaxf(rintf(x / summary.scale) + summary.zero, 0), 255); }

Summary finish(Item range) {
  const f32 scale = range.low == range.high ? 1 : (range.high - range.low) / 255;
  return {scale, f32(apply(-range.low, {scale, 0}))};
}

#if tells
void tell(Summary summary) {
  result1(0, summary.scale);
  result2(0, summary.zero);
}
#end

#include rows
