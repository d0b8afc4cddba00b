// How threads pool their values. Every thread of the warp has to make the call.
constexpr u32 kWarp = 32;

// The value of the thread whose number differs by these bits.
template <class T>
T partners(T value, u32 bits) {
  auto words = bit_cast<Lanes<u32, sizeof(T) / 4>>(value);
  for (u32& word : words.lanes) word = __shfl_xor_sync(~0u, word, bits);
  return bit_cast<T>(words);
}

// Over each run of kThreads neighbours.
template <u32 kThreads>
f32 sum_among(f32 value) {
  for (u32 bits = 1; bits < kThreads; bits *= 2) value += partners(value, bits);
  return value;
}

template <u32 kThreads>
f32 peak_among(f32 value) {
  for (u32 bits = 1; bits < kThreads; bits *= 2) value = fmaxf(value, partners(value, bits));
  return value;
}

f32 dot(Quad a, Quad b, f32 sum = 0) {
  for (int lane = 0; lane < 4; ++lane) sum += a[lane] * b[lane];
  return sum;
}

void add_scaled(Quad& sum, f32 weight, Quad quad) {
  for (int lane = 0; lane < 4; ++lane) sum[lane] += weight * quad[lane];
}

Quad scaled(Quad quad, f32 factor) {
  for (f32& value : quad.lanes) value *= factor;
  return quad;
}
