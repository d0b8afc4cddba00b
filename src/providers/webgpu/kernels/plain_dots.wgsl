// These hide WGSL's own functions, where a device lacks them or gets them wrong.

fn pack4xI8(lanes: vec4i) -> u32 {
  let placed = vec4u(lanes & vec4i(255)) << vec4u(0, 8, 16, 24);
  return placed.x | placed.y | placed.z | placed.w;
}

fn signed_bytes_of(word: u32) -> vec4i { return vec4i(vec4u(word) << vec4u(24, 16, 8, 0)) >> vec4u(24); }

fn dot4I8Packed(a: u32, b: u32) -> i32 { return dot(signed_bytes_of(a), signed_bytes_of(b)); }
