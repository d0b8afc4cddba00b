// A function for each Opcode, by its name. Integers compute as unsigned ones, so that they wrap.
f32 Abs(f32 x) { return fabsf(x); }
f32 Neg(f32 x) { return -x; }
f32 Sign(f32 x) { return x > 0 ? 1.0f : x < 0 ? -1.0f : x; }
f32 Floor(f32 x) { return floorf(x); }
f32 Ceil(f32 x) { return ceilf(x); }
f32 Round(f32 x) { return rintf(x); }
f32 Sqrt(f32 x) { return sqrtf(x); }
f32 Exp(f32 x) { return expf(x); }
f32 Sin(f32 x) { return sinf(x); }
f32 Cos(f32 x) { return cosf(x); }
f32 Tan(f32 x) { return tanf(x); }
f32 Asin(f32 x) { return asinf(x); }
f32 Acos(f32 x) { return acosf(x); }
f32 Atan(f32 x) { return atanf(x); }
f32 Sinh(f32 x) { return sinhf(x); }
f32 Cosh(f32 x) { return coshf(x); }
f32 Tanh(f32 x) { return tanhf(x); }
f32 Asinh(f32 x) { return asinhf(x); }
f32 Acosh(f32 x) { return acoshf(x); }
f32 Atanh(f32 x) { return atanhf(x); }
f32 Erf(f32 x) { return erff(x); }
f32 Sigmoid(f32 x) { return 1.0f / (1.0f + expf(-x)); }
f32 Gelu(f32 x) { return 0.5f * x * erfcf(-0.70710678f * x); }
u32 IsNan(f32 x) { return x != x; }
u32 IsInf(f32 x) { return fabsf(x) == infinity(); }
f32 Add(f32 a, f32 b) { return a + b; }
f32 Sub(f32 a, f32 b) { return a - b; }
f32 Mul(f32 a, f32 b) { return a * b; }
f32 Div(f32 a, f32 b) { return a / b; }
f32 Rem(f32 a, f32 b) { return fmodf(a, b); }
// powf may be a few units off, and the root of 49 may not be just under 7.
f32 Pow(f32 a, f32 b) { return pow(double(a), double(b)); }

// Nearly always the nearest float, so that log(8) / log(2) is 3 as it is on a CPU.
f32 Log(f32 x) {
  int n = 0;
  f32 m = frexpf(x, &n);
  if (m < 0.70710678f) m *= 2, --n;
  // log(2) is in two parts, the first so short that its product is exact.
  return fmaf(n, 0.693145752f, fmaf(n, 1.42860677e-6f, logf(m)));
}

template <class T> T Neg(T x) { return T(0 - u64(x)); }
template <class T> T Abs(T x) { return x < T(1) && T(-1) < T(1) ? Neg(x) : x; }
template <class T> T Sign(T x) { return x > T(0) ? 1 : x == T(0) ? 0 : -1; }
template <class T> T Not(T x) { return ~x; }
template <class T> T Add(T a, T b) { return T(u64(a) + u64(b)); }
template <class T> T Sub(T a, T b) { return T(u64(a) - u64(b)); }
template <class T> T Mul(T a, T b) { return T(u64(a) * u64(b)); }
template <class T> T Div(T a, T b) { return b == 0 ? 0 : Abs(b) == 1 ? Mul(a, b) : a / b; }
template <class T> T Rem(T a, T b) { return b == 0 || Abs(b) == 1 ? 0 : a % b; }
template <class T> T And(T a, T b) { return a & b; }
template <class T> T Or(T a, T b) { return a | b; }
template <class T> T Xor(T a, T b) { return a ^ b; }
template <class T> T ShiftLeft(T a, T b) { return u64(b) < 64 ? T(u64(a) << b) : 0; }
template <class T> T ShiftRight(T a, T b) { return u64(b) < 64 ? T(u64(a) >> b) : 0; }

template <class T>
T Pow(T a, T b) {
  if (b < T(1) && b != 0 && Abs(a) != 1) return 0;
  T power = 1;
  for (u64 rest = Abs(b); rest != 0; rest /= 2, a = Mul(a, a)) {
    if (rest % 2 == 1) power = Mul(power, a);
  }
  return power;
}

template <class T> T Min(T a, T b) { return a < b || a != a ? a : b; }
template <class T> T Max(T a, T b) { return a > b || a != a ? a : b; }
template <class T> u32 Equal(T a, T b) { return a == b; }
template <class T> u32 Less(T a, T b) { return a < b; }
template <class T> u32 LessEqual(T a, T b) { return a <= b; }
template <class T> T Select(u32 condition, T yes, T no) { return condition ? yes : no; }

template <class To, class From>
typename To::Value Bitcast(typename From::Value value) {
  return To::decode(bit_cast<typename To::Stored>(From::encode(value)));
}
