// For any other device than those of device_rounding.wgsl.

fn quad_as_halves(quad: vec4f) -> vec2u {
  return vec2u(f16_bits(quad.x) | (f16_bits(quad.y) << 16u), f16_bits(quad.z) | (f16_bits(quad.w) << 16u));
}
