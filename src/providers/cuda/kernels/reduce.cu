// A team of threads folds each row (see `rows`). An item is a running total.
using Item = $item;
using Summary = $element;

Item item_of($element element, u32) { return $widened; }

Summary finish(Item total) {
  const u32 count = $length;
  return $finished;
}

#include rows
