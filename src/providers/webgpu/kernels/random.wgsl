// Each thread draws one element.
// The CPU provider's stream: a hash of the seed, the number of the draw, and the position.
#include slabs

fn scramble(bits: u32) -> u32 {
  let first = (bits ^ (bits >> 16u)) * 0x85ebca6bu;
  let second = (first ^ (first >> 13u)) * 0xc2b2ae35u;
  return second ^ (second >> 16u);
}

fn compute(outer: u32, position: u32, inner: u32) {
  const golden_ratio = 0x9e3779b9u;
  let stream = scramble(scramble($seed_low + golden_ratio) ^ $seed_high);
  let key = scramble(stream + $draw * golden_ratio);
  y(position, f32(scramble(scramble(position + key) ^ stream) >> 8u) * 0x1p-24f);
}
