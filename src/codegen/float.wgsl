// Float functions that are accurate over the whole range, where WGSL's own are loose or undefined.
// A compiler may assume that floats are finite, so infinities and NaN are made and found by bits.
// A shader gets those that it calls. No function may have a blank line inside it.

fn float_of(bits: u32) -> f32 { return bitcast<f32>(bits); }

// Under fast math, as on Metal, any use of a constant that is not finite may be compiled to anything.
fn unseen_float(bits: u32) -> f32 { return float_of(bits | unseen_zero); }

fn infinity() -> f32 { return unseen_float(0x7f800000u); }

fn not_a_number() -> f32 { return unseen_float(0x7fc00000u); }

fn magnitude_bits(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffffu; }

fn sign_bit(x: f32) -> u32 { return bitcast<u32>(x) & 0x80000000u; }

fn with_sign_of(x: f32, source: f32) -> f32 {
  return float_of(magnitude_bits(x) | sign_bit(source));
}

fn is_nan(x: f32) -> bool { return magnitude_bits(x) > 0x7f800000u; }

fn is_inf(x: f32) -> bool { return magnitude_bits(x) == 0x7f800000u; }

fn is_finite(x: f32) -> bool { return magnitude_bits(x) < 0x7f800000u; }

fn ordered(a: f32, b: f32) -> bool {
  return max(magnitude_bits(a), magnitude_bits(b)) <= 0x7f800000u;
}

fn nan_unless(valid: bool, x: f32) -> f32 {
  return float_of(select(0x7fc00000u, bitcast<u32>(x), valid));
}

fn min_f32(a: f32, b: f32) -> f32 { return nan_unless(ordered(a, b), min(a, b)); }

fn max_f32(a: f32, b: f32) -> f32 { return nan_unless(ordered(a, b), max(a, b)); }

fn sign_f32(x: f32) -> f32 { return nan_unless(!is_nan(x), sign(x)); }

// Drops the `count` low bits, rounding to nearest even.
fn round_off(bits: u32, count: u32) -> u32 {
  return (bits + (1u << (count - 1u)) - 1u + ((bits >> count) & 1u)) >> count;
}

// pack2x16float may round either way, and is undefined past the largest half.
fn f16_bits(x: f32) -> u32 {
  let size = magnitude_bits(x);
  let normal = min(round_off(size - 0x38000000u, 13u), 0x7c00u);
  let subnormal = u32(round(abs(x) * 0x1p24f));
  let bits = select(select(normal, subnormal, size < 0x38800000u), 0x7e00u, is_nan(x));
  return bits | (sign_bit(x) >> 16u);
}

fn bf16_bits(x: f32) -> u32 { return select(round_off(bitcast<u32>(x), 16u), 0x7fc0u, is_nan(x)); }

// The 12 high bits of the significand, and the rest. Products of such parts are exact.
fn halves_of(x: f32) -> vec2f {
  let high = float_of(bitcast<u32>(x) & 0xfffff000u);
  // The second mask changes nothing, but hides from a compiler that the two add up to x.
  return vec2f(high, float_of(bitcast<u32>(x - high) & 0xfffff000u));
}

// A GPU's quotient may be two units off, which a Floor or a Round after it would show. One
// correction by the exact remainder mends that.
fn div_f32(dividend: f32, divisor: f32) -> f32 {
  // WGSL promises no accuracy for a divisor above 2^126.
  let shrink = select(1.0, 0.25, abs(divisor) > 0x1p126f);
  let a = dividend * shrink;
  let b = divisor * shrink;
  let rough = a / b;
  let q = halves_of(rough);
  let d = halves_of(b);
  let remainder = (((a - q.x * d.x) - q.x * d.y) - q.y * d.x) - q.y * d.y;
  // From the halves: of a / b + remainder / b, a compiler would make (a + remainder) / b.
  let mended = q.x + (q.y + remainder / b);
  return select(rough, mended, is_finite(mended) && min(abs(a), abs(rough)) > 1e-30);
}

// The significand as a whole number, and the biased exponent.
fn parts_of(x: f32) -> vec2u {
  let exponent = max(magnitude_bits(x) >> 23u, 1u);
  return vec2u(magnitude_bits(x) - ((exponent - 1u) << 23u), exponent);
}

// Exact: long division of the significands, eight bits at a time.
fn rem_f32(a: f32, b: f32) -> f32 {
  if (!is_finite(a) || is_nan(b) || magnitude_bits(b) == 0u) { return not_a_number(); }
  if (magnitude_bits(a) < magnitude_bits(b)) { return a; }
  let dividend = parts_of(a);
  let divisor = parts_of(b);
  var rest = dividend.x % divisor.x;
  for (var gap = dividend.y - divisor.y; gap > 0u; gap -= min(gap, 8u)) {
    rest = (rest << min(gap, 8u)) % divisor.x;
  }
  return with_sign_of(f32(rest) * 0x1p-23f * float_of(divisor.y << 23u), a);
}

// As for a quotient: the root of 49 may not be just under 7.
fn sqrt_f32(x: f32) -> f32 {
  let rough = sqrt(x);
  let r = halves_of(rough);
  let remainder = ((x - r.x * r.x) - 2.0 * r.x * r.y) - r.y * r.y;
  let mended = rough + remainder / (2.0 * rough);
  let root = select(rough, mended, is_finite(mended) && x > 1e-30);
  return nan_unless(!is_nan(x) && x >= 0.0, select(root, x, is_inf(x)));
}

fn exp_f32(x: f32) -> f32 {
  return nan_unless(!is_nan(x), select(exp(max(x, -110.0)), infinity(), x > 88.72284));
}

// atanh(s), for s within 0.18 of zero.
fn atanh_series(s: f32) -> f32 {
  let z = s * s;
  return s + s * z * (1.0 / 3.0 + z * (1.0 / 5.0 + z * (1.0 / 7.0 + z / 9.0)));
}

// n * log(2) as a multiple of 2^-16, and the rest.
fn log_of_two_to(n: i32) -> vec2f { return vec2f(f32(n * 45426) * 0x1p-16f, f32(n) * 1.4286068e-6); }

// The logarithm of a positive finite x to some 30 bits, in the same two parts. With x = m * 2^n and
// m near 1, log(m) is 2 * atanh(s) for s = (m - 1) / (m + 1). Integers give that quotient's error.
fn log_parts(x: f32) -> vec2f {
  let parts = parts_of(x);
  let shift = countLeadingZeros(parts.x) - 8u;
  let is_low = (parts.x << shift) < 0xb504f3u;
  let m = i32(parts.x << (shift + u32(is_low)));  // times 2^24
  let n = i32(parts.y) - i32(shift) - 126 - i32(is_low);
  let dividend = m - 0x1000000;
  let divisor = m + 0x1000000;
  let s = f32(dividend) / f32(divisor);
  let steps = i32(round(s * 0x1p16f));
  let rest = f32(dividend * 0x10000 - steps * divisor) / f32(divisor) * 0x1p-16f;
  let z = s * s;
  let tail = s * z * (1.0 / 3.0 + z * (1.0 / 5.0 + z * (1.0 / 7.0 + z * (1.0 / 9.0 + z / 11.0))));
  return apart(log_of_two_to(n) + 2.0 * vec2f(f32(steps) * 0x1p-16f, rest + tail));
}

// Keeps a compiler from mixing the terms of a large part and a small one, as it may reorder sums.
fn apart(parts: vec2f) -> vec2f { return min(parts, vec2f(1e30)); }

// Nearly always the nearest float, so that log(8) / log(2) is 3 as it is on a CPU.
fn log_f32(x: f32) -> f32 {
  if (magnitude_bits(x) == 0u) { return unseen_float(0xff800000u); }
  if (is_nan(x) || sign_bit(x) != 0u) { return not_a_number(); }
  if (is_inf(x)) { return x; }
  let parts = log_parts(x);
  return parts.x + parts.y;
}

fn log1p_f32(x: f32) -> f32 {
  return select(log_f32(1.0 + x), 2.0 * atanh_series(x / (x + 2.0)), abs(x) < 0.3);
}

// exp(y * log(x)) for a positive finite x. Every step but the last keeps more bits than a float
// has, so a power that a float can hold comes out exactly.
fn positive_power(x: f32, y: f32) -> f32 {
  let logarithm = log_parts(x);
  let rough = y * (logarithm.x + logarithm.y);
  if (!(abs(rough) < 104.0)) { return select(0.0, infinity(), rough > 0.0); }
  // The power is 2^n * exp(r), where r is within 0.35 of zero.
  let n = i32(round(rough * 1.442695));
  let whole = log_of_two_to(n);
  let a = halves_of(y);
  let b = halves_of(logarithm.x);
  let r = apart(vec2f(a.x * b.x - whole.x,
                      (y * logarithm.y - whole.y) + (a.x * b.y + a.y * logarithm.x)));
  let z = r.x + r.y;
  let high = 1.0 / 120.0 + z * (1.0 / 720.0 + z * (1.0 / 5040.0 + z / 40320.0));
  let tail = z * z * (0.5 + z * (1.0 / 6.0 + z * (1.0 / 24.0 + z * high)));
  let coarse = round(z * 1024.0) / 1024.0;
  let fine = apart(vec2f(r.x - coarse, r.y));
  let power = apart(vec2f(1.0 + coarse, (fine.x + fine.y) + tail));
  // In two factors, as 2^n itself may be out of range.
  return (power.x + power.y) * float_of(u32(127 + n / 2) << 23u) *
         float_of(u32(127 + n - n / 2) << 23u);
}

fn pow_f32(x: f32, y: f32) -> f32 {
  if (magnitude_bits(y) == 0u || bitcast<u32>(x) == 0x3f800000u) { return 1.0; }
  let whole = y == floor(y);
  if (!ordered(x, y) || (x < 0.0 && !whole && !is_inf(x))) { return not_a_number(); }
  var size = positive_power(abs(x), y);
  if (magnitude_bits(x) == 0u || is_inf(x) || is_inf(y)) {
    size = select(0.0, infinity(), (magnitude_bits(x) > 0x3f800000u) == (sign_bit(y) == 0u));
  }
  size = select(size, 1.0, abs(x) == 1.0);
  let odd = whole && abs(y) < 0x1p24f && (u32(abs(y)) & 1u) == 1u;
  return select(size, with_sign_of(size, x), odd);
}

// |x| * 2 / pi, modulo 4, with 62 bits after the point. Bits of 2 / pi that would only add whole
// turns are skipped, so large angles lose nothing.
fn quarter_turns(x: f32) -> vec2u {
  var digits = array(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u,
                     0x3c439041u);
  let parts = parts_of(x);
  let first = parts.y - 120u;
  let word = first / 32u;
  let leading = vec2u(digits[word + 1u], digits[word]) << vec2u(first % 32u);
  let trailing = (vec2u(digits[word + 2u], digits[word + 1u]) >> vec2u(1u)) >> vec2u(~first % 32u);
  return mul_64(leading | trailing, vec2u(parts.x, 0u));
}

fn sin_cos(x: f32) -> vec2f {
  if (!is_finite(x)) { return vec2f(not_a_number()); }
  var r = abs(x);
  var quadrant = 0u;
  if (r > 0.785) {
    let turns = quarter_turns(x);
    quadrant = (turns.y + 0x20000000u) >> 30u;
    r = f32_of_i64(vec2u(turns.x, turns.y - (quadrant << 30u))) * (0x1p-62 * 1.5707963267948966);
  }
  let z = r * r;
  let s = r - r * z * (1.0 / 6.0 - z * (1.0 / 120.0 - z * (1.0 / 5040.0 - z / 362880.0)));
  let c = 1.0 - z * (0.5 - z * (1.0 / 24.0 - z * (1.0 / 720.0 - z / 40320.0)));
  let turned = select(vec2f(s, c), vec2f(c, -s), (quadrant & 1u) == 1u);
  return select(turned, -turned, quadrant >= 2u) * vec2f(with_sign_of(1.0, x), 1.0);
}

fn tan_f32(x: f32) -> f32 {
  let both = sin_cos(x);
  return both.x / both.y;
}

// The angle of (x, y), neither of which is negative.
fn angle_of(x: f32, y: f32) -> f32 {
  let ratio = min(x, y) / max(x, y);
  // Halving the angle twice leaves a tangent below 0.2, where the series is short.
  let halved = ratio / (1.0 + sqrt(1.0 + ratio * ratio));
  let t = halved / (1.0 + sqrt(1.0 + halved * halved));
  let z = t * t;
  let angle = 4.0 * (t - t * z * (1.0 / 3.0 - z * (1.0 / 5.0 - z * (1.0 / 7.0 - z / 9.0))));
  return select(angle, 1.5707963267948966 - angle, y > x);
}

fn atan_f32(x: f32) -> f32 {
  return nan_unless(!is_nan(x), with_sign_of(angle_of(1.0, min(abs(x), 1e30)), x));
}

fn within_one(x: f32) -> bool { return magnitude_bits(x) <= 0x3f800000u; }

fn asin_f32(x: f32) -> f32 {
  return nan_unless(within_one(x), with_sign_of(angle_of(sqrt((1.0 - x) * (1.0 + x)), abs(x)), x));
}

fn acos_f32(x: f32) -> f32 {
  return nan_unless(within_one(x), 2.0 * angle_of(sqrt(1.0 + x), sqrt(1.0 - x)));
}

// sinh(x), for x within 1 of zero.
fn sinh_series(x: f32) -> f32 {
  let z = x * x;
  return x + x * z * (1.0 / 6.0 + z * (1.0 / 120.0 + z * (1.0 / 5040.0 + z / 362880.0)));
}

// exp(|x|) / 2, which is finite a little longer than exp(|x|).
fn half_exp(x: f32) -> f32 { return exp_f32(abs(x) - 0.6931471805599453); }

fn sinh_f32(x: f32) -> f32 {
  let e = half_exp(x);
  return with_sign_of(select(e - 0.25 / e, sinh_series(x), within_one(x)), x);
}

fn cosh_f32(x: f32) -> f32 {
  let e = half_exp(x);
  return e + 0.25 / e;
}

fn tanh_f32(x: f32) -> f32 {
  let e = exp(-2.0 * min(abs(x), 20.0));
  let z = x * x;
  let series = x - x * z * (1.0 / 3.0 - z * (2.0 / 15.0 - z * (17.0 / 315.0 - z * 62.0 / 2835.0)));
  return nan_unless(!is_nan(x), with_sign_of(select((1.0 - e) / (1.0 + e), series, z < 0.09), x));
}

fn asinh_f32(x: f32) -> f32 {
  let a = abs(x);
  let moderate = log1p_f32(a + a * a / (1.0 + sqrt(1.0 + a * a)));
  return with_sign_of(select(moderate, log_f32(a) + 0.6931471805599453, a > 1e4), x);
}

fn acosh_f32(x: f32) -> f32 {
  let moderate = log1p_f32((x - 1.0) + sqrt((x - 1.0) * (x + 1.0)));
  let value = select(moderate, log_f32(x) + 0.6931471805599453, x > 1e4);
  return nan_unless(!is_nan(x) && x >= 1.0, value);
}

fn atanh_f32(x: f32) -> f32 {
  let size = 0.5 * (log1p_f32(abs(x)) - log1p_f32(-abs(x)));
  return nan_unless(within_one(x), with_sign_of(size, x));
}

fn sigmoid_f32(x: f32) -> f32 {
  let e = exp(-min(abs(x), 110.0));
  return nan_unless(!is_nan(x), select(1.0, e, x < 0.0) / (1.0 + e));
}

// 1 - erf(|x|) within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
fn erfc_of_size(x: f32) -> f32 {
  let a = min(abs(x), 11.0);
  let t = 1.0 / (1.0 + 0.3275911 * a);
  let tail = 1.421413741 + t * (-1.453152027 + t * 1.061405429);
  return t * (0.254829592 + t * (-0.284496736 + t * tail)) * exp(-a * a);
}

fn erf_f32(x: f32) -> f32 {
  let z = x * x;
  let series = x - x * z * (1.0 / 3.0 - z * (1.0 / 10.0 - z * (1.0 / 42.0 - z / 216.0)));
  let size = select(1.0 - erfc_of_size(x), 1.1283791670955126 * series, z < 0.16);
  return nan_unless(!is_nan(x), with_sign_of(size, x));
}

fn gelu_f32(x: f32) -> f32 {
  let tail = 0.5 * erfc_of_size(x * 0.7071067811865476);
  return x * select(1.0 - tail, tail, x < 0.0);
}
