// A team of threads folds each row (see `rows`). An item is a running total.
alias Item = $item;

fn item_of(element: $element, position: u32) -> Item { return $widened; }

fn finish(total: Item) -> $element {
  let count = $length;
  return $finished;
}

#include rows
