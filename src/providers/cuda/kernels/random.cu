// Each thread draws one element.
// The CPU provider's stream: a hash of the seed, the number of the draw, and the position.
#include slabs

static u32 scramble(u32 bits) {
  bits = (bits ^ bits >> 16) * 0x85ebca6bu;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
  return bits ^ bits >> 16;
}

void compute(u32, u32 position, u32) {
  constexpr u32 kGoldenRatio = 0x9e3779b9u;
  const u32 stream = scramble(scramble($seed_low + kGoldenRatio) ^ $seed_high);
  const u32 key = scramble(stream + $draw * kGoldenRatio);
  y(position, f32(scramble(scramble(position + key) ^ stream) >> 8) * 0x1p-24f);
}
