alias Item = $operand;

fn nothing() -> Item { return $nothing; }

fn item_of(element: $element, position: u32) -> Item { return $widened; }

fn combine(a: Item, b: Item) -> Item { return $combined; }

fn finish(total: Item) -> $element {
  let count = $length;
  return $finished;
}

#include rows
