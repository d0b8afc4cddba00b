// This hides WGSL's own function, where a device gets that wrong.

fn unpack2x16float(word: u32) -> vec2f {
  let halves = vec2u(word, word >> 16u);
  let size = halves & vec2u(0x7fff);
  let normal = (size << vec2u(13)) + select(vec2u(0x38000000), vec2u(0x70000000), size >= vec2u(0x7c00));
  let bits = select(normal, bitcast<vec2u>(vec2f(size) * 0x1p-24f), size < vec2u(0x400));
  return bitcast<vec2f>(bits | ((halves & vec2u(0x8000)) << vec2u(16)));
}
