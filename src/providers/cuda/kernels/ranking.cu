// An element and its position. NaN counts as the largest float.
struct Entry {
  $x_type element;
  u32 position;
};

static bool exceeds($x_type a, $x_type b) { return a > b || (a != a && b == b); }

static bool precedes(Entry a, Entry b) {
  if (exceeds(a.element, b.element)) return $largest;
  if (exceeds(b.element, a.element)) return !$largest;
  return a.position < b.position;
}
