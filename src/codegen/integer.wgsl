// Integer functions. A 64-bit integer is a vec2u with its low word first.
// A shader gets those that it calls. No function may have a blank line inside it.

fn int_of(bits: u32) -> i32 { return bitcast<i32>(bits); }

fn div_i32(a: i32, b: i32) -> i32 { return select(a / b, 0i, b == 0i); }

fn div_u32(a: u32, b: u32) -> u32 { return select(a / b, 0u, b == 0u); }

// Some drivers give % the divisor's sign.
fn rem_i32(a: i32, b: i32) -> i32 {
  let size = i32(u32(abs(a)) % u32(abs(b)));
  return select(size, -size, a < 0i);
}

fn shift_left_32(a: u32, count: u32) -> u32 { return select(a << (count % 32u), 0u, count > 31u); }

fn shift_right_32(a: u32, count: u32) -> u32 { return select(a >> (count % 32u), 0u, count > 31u); }

fn widen_i32(a: i32) -> vec2u { return vec2u(u32(a), u32(a >> 31u)); }

fn is_negative_i64(a: vec2u) -> bool { return a.y >= 0x80000000u; }

fn less_u64(a: vec2u, b: vec2u) -> bool { return select(b.y > a.y, b.x > a.x, a.y == b.y); }

fn less_i64(a: vec2u, b: vec2u) -> bool {
  return select(i32(b.y) > i32(a.y), b.x > a.x, a.y == b.y);
}

fn add_64(a: vec2u, b: vec2u) -> vec2u { return a + b + vec2u(0u, u32(a.x > ~b.x)); }

fn sub_64(a: vec2u, b: vec2u) -> vec2u { return a - b - vec2u(0u, u32(b.x > a.x)); }

fn neg_64(a: vec2u) -> vec2u { return sub_64(vec2u(), a); }

fn abs_i64(a: vec2u) -> vec2u { return select(a, neg_64(a), is_negative_i64(a)); }

fn sign_i64(a: vec2u) -> vec2u {
  return widen_i32(select(i32(any(a != vec2u())), -1i, is_negative_i64(a)));
}

// The high word of a * b.
fn mul_high(a: u32, b: u32) -> u32 {
  let first = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
  return (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u);
}

fn mul_64(a: vec2u, b: vec2u) -> vec2u {
  return vec2u(a.x * b.x, mul_high(a.x, b.x) + a.x * b.y + a.y * b.x);
}

// A count that wraps below zero is too large, and so shifts everything out.
fn shift_left_64(a: vec2u, count: vec2u) -> vec2u {
  let n = select(64u, min(count.x, 64u), count.y == 0u);
  let carried = shift_right_32(a.x, 32u - n) | shift_left_32(a.x, n - 32u);
  return vec2u(shift_left_32(a.x, n), shift_left_32(a.y, n) | carried);
}

fn shift_right_64(a: vec2u, count: vec2u) -> vec2u {
  return reverseBits(shift_left_64(reverseBits(a.yx), count).yx);
}

// The quotient, then the remainder.
fn div_rem_u64(a: vec2u, b: vec2u) -> vec4u {
  if (all(b == vec2u())) { return vec4u(); }
  if ((a.y | b.y) == 0u) { return vec4u(a.x / b.x, 0u, a.x % b.x, 0u); }
  // The dividend's bits leave `quotient` at the top as the quotient's enter at the bottom.
  var quotient = a;
  var rest = vec2u();
  for (var bit = 0; bit < 64; bit++) {
    rest = add_64(rest, rest) | vec2u(quotient.y >> 31u, 0u);
    quotient = add_64(quotient, quotient);
    if (!less_u64(rest, b)) {
      rest = sub_64(rest, b);
      quotient.x |= 1u;
    }
  }
  return vec4u(quotient, rest);
}

fn div_rem_i64(a: vec2u, b: vec2u) -> vec4u {
  let sizes = div_rem_u64(abs_i64(a), abs_i64(b));
  return vec4u(select(sizes.xy, neg_64(sizes.xy), is_negative_i64(a ^ b)),
               select(sizes.zw, neg_64(sizes.zw), is_negative_i64(a)));
}

fn pow_u64(base: vec2u, exponent: vec2u) -> vec2u {
  var power = vec2u(1u, 0u);
  var square = base;
  for (var rest = exponent; any(rest != vec2u()); rest = shift_right_64(rest, vec2u(1u, 0u))) {
    if ((rest.x & 1u) == 1u) { power = mul_64(power, square); }
    square = mul_64(square, square);
  }
  return power;
}

// A negative exponent truncates to zero, unless the base is 1 or -1.
fn pow_i64(base: vec2u, exponent: vec2u) -> vec2u {
  if (is_negative_i64(exponent) && any(abs_i64(base) != vec2u(1u, 0u))) { return vec2u(); }
  return pow_u64(base, abs_i64(exponent));
}

fn f32_of_u64(a: vec2u) -> f32 {
  if (a.y == 0u) { return f32(a.x); }
  let spare = countLeadingZeros(a.y);
  let top = shift_left_64(a, vec2u(spare, 0u));
  // The lowest bit stands for all that is cut off, so that there is only one rounding.
  return f32(top.y | min(top.x, 1u)) * float_of((159u - spare) << 23u);
}

fn f32_of_i64(a: vec2u) -> f32 {
  let size = f32_of_u64(abs_i64(a));
  return select(size, -size, is_negative_i64(a));
}

// |x|, truncated and saturated. NaN gives zero.
fn whole_size_of(x: f32) -> vec2u {
  let parts = parts_of(x);
  if (parts.y > 190u) { return vec2u(select(0xffffffffu, 0u, is_nan(x))); }
  if (parts.y < 150u) { return vec2u(shift_right_32(parts.x, 150u - parts.y), 0u); }
  return shift_left_64(vec2u(parts.x, 0u), vec2u(parts.y - 150u, 0u));
}

fn i64_of_f32(x: f32) -> vec2u {
  let size = whole_size_of(x);
  let negative = sign_bit(x) != 0u;
  let extreme = select(vec2u(0xffffffffu, 0x7fffffffu), vec2u(0u, 0x80000000u), negative);
  return select(select(size, neg_64(size), negative), extreme, is_negative_i64(size));
}

// The low byte of that, in a tenth of the code. Past 2^31 it is zero, until the integer saturates.
fn byte_of_f32(x: f32) -> u32 {
  let saturates = bitcast<u32>(x) >= 0x5f000000u && bitcast<u32>(x) <= 0x7f800000u;
  return select(select(0u, 255u, saturates), u32(i32(x)), magnitude_bits(x) < 0x4f000000u);
}

fn u64_of_f32(x: f32) -> vec2u { return select(whole_size_of(x), i64_of_f32(x), sign_bit(x) != 0u); }
