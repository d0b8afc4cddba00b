// A team of threads finds each row's best element (see `rows`).

#include ranking
using Item = Entry;
using Summary = i64;

static constexpr u32 kNoPosition = ~0u;

// Mirrored, the last position is the lowest.
static u32 tie_breaker(u32 position) { return $last ? kNoPosition - 1 - position : position; }

Item nothing() { return {0, kNoPosition}; }

Item item_of($element element, u32 position) { return {element, tie_breaker(position)}; }

Item combine(Item a, Item b) {
  // NaN wins either way.
  if (Equal(a.element, a.element) != Equal(b.element, b.element)) return a.element != a.element ? a : b;
  return b.position == kNoPosition || (a.position != kNoPosition && precedes(a, b)) ? a : b;
}

Summary finish(Item best) { return tie_breaker(best.position); }

#include rows
