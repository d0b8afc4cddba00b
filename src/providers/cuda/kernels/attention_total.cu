// Divides a query's sums by the total of its weights, which is zero if it is blind.
static Quad normalized(Quad sum, f32 total) {
  const bool zeroed = ($zeros_if_blind && total == 0) || ($zeros_if_nan && total != total);
  return zeroed ? Quad() : scaled(sum, 1 / total);
}
