// An element and its position. NaN counts as the largest float.
struct Entry {
  $element element;
  u32 position;
};

static bool exceeds($element a, $element b) { return a > b || (a != a && b == b); }

static bool precedes(Entry a, Entry b) {
  if (exceeds(a.element, b.element)) return $largest;
  if (exceeds(b.element, a.element)) return !$largest;
  return a.position < b.position;
}
