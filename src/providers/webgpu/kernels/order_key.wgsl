// An unsigned 64-bit number that is lower for the element that should come first. NaN counts as
// the largest float.
fn order_key(element: $element) -> vec2u {
#if is_float
  let size = min(magnitude_bits(element), 0x7f800001u);
  let negative = sign_bit(element) != 0u && !is_nan(element);
  let ascending = vec2u(select(0x80000000u + size, 0x80000000u - size, negative), 0u);
#else
  let ascending = $as_64_bits ^ vec2u(0u, u32($is_signed) << 31u);
#end
#if largest
  return ~ascending;
#else
  return ascending;
#end
}

// Compares keys, each followed by a position that settles ties.
fn precedes(a: vec3u, b: vec3u) -> bool {
  return select(less_u64(a.xy, b.xy), a.z < b.z, all(a.xy == b.xy));
}
