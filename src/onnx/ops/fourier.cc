// A short transform is a product with a table, and a long one is made of short ones. Their lengths
// are functions of its length, so one plan serves all that need equally many.
//
// Inside this file a signal is [batch, parts, n], where a real one has one part.
#include "onnx/ops/fourier.h"

#include <bit>
#include <cmath>

#include "onnx/ops/common.h"
#include "onnx/ops/roots_of_unity.h"

namespace sanderling::onnx {
namespace {

/// Up to here one product beats several, provided that its table is made only once.
constexpr int64_t kMaxTableElements = 1 << 18;
/// A radix is the length of the short transforms in one pass.
constexpr int64_t kUsualRadix = 32, kMaxRadix = 128;

// -1 for the real parts, and 1 for the imaginary ones.
Value signs(Value like) {
  return along(iota(like.graph(), like.dtype(), 2) * 2 - 1, 1, like.rank());
}

// `a` may be real.
Value complex_product(Value a, Value b) {
  const Value by_real = slice(a, 1, 0, 1) * b;
  return a.dim(1) == 1 ? by_real : by_real + slice(a, 1, 1, 1) * (flip(b, 1) * signs(b));
}

int passes_for(Dim n) {
  int passes = 2;
  for (int64_t reach = kUsualRadix * kUsualRadix; decide_less(reach, n); reach *= kUsualRadix) {
    ++passes;
  }
  return passes;
}

// The smallest radix with which that many passes cover n.
int64_t covering_radix(int64_t passes, int64_t n, int64_t /*unused*/, int64_t /*unused*/) {
  int64_t radix = 1;
  while (radix < kMaxRadix && std::pow(radix, passes) < static_cast<double>(n)) ++radix;
  return radix;
}

// The smallest such radix that divides n, or else 1.
int64_t dividing_radix(int64_t passes, int64_t n, int64_t /*unused*/, int64_t /*unused*/) {
  for (int64_t radix = covering_radix(passes, n, 0, 0); radix <= kMaxRadix; ++radix) {
    if (n % radix == 0) return radix;
  }
  return 1;
}

// Their product is less than n if it has a large prime factor.
Shape factors_of(Dim n) {
  Shape radices;
  for (int passes = passes_for(n); passes > 0; --passes) {
    radices.push_back(opaque(dividing_radix, passes, {floor_div(n, product(radices))}));
  }
  return radices;
}

// Stockham's form of Cooley and Tukey. Each pass turns the leading digit of the position into the
// next digit of the frequency, and moves it in front of those that are done.
Value by_passes(Value x, const Shape& radices) {
  const Dim batch = x.dim(0);
  for (size_t pass = 0; pass < radices.size(); ++pass) {
    const Dim radix = radices[pass];
    const Dim done = product(std::span(radices).first(pass));
    const Dim rest = product(std::span(radices).subspan(pass + 1));
    const Dim inner = x.dim(1) * radix;
    const Value table = roots_of_unity(x, radix, radix, x.dim(1), radix);
    x = matmul(reshape(table, {2 * radix, inner}), reshape(x, {batch, inner, rest * done}));
    x = reshape(x, {batch, 2, radix, rest, done});
    if (rest == 1) break;
    const Value twiddles = roots_of_unity(x, radix * rest, radix, 1, rest);
    x = complex_product(swap_axes(x, 2, 3),
                        swap_axes(reshape(twiddles, {1, 2, radix, rest, 1}), 2, 3));
  }
  return merge_axes(x, 2);
}

// Bluestein: the transform is a convolution, which can be done at any length that is long enough.
Value by_convolution(Value x, Dim bins) {
  const Dim n = x.dim(2);
  const int passes = passes_for(n + bins - 1);
  const Shape radices(passes, opaque(covering_radix, passes, {n + bins - 1}));
  const Dim size = product(radices);
  const auto extended = [](Value part, Dim zeros) {
    return part.graph().add(op::Pad{op::Pad::Fill, {0, 0, 0}, {0, 0, zeros}},
                            {part, real(part.graph(), part.dtype(), 0)});
  };
  const Value turns = unsqueeze(chirp(x, n), 0);
  const Value first_turns = slice(turns, 2, 0, bins);
  const Value taps =
      concat({extended(first_turns, size - (n + bins - 1)), flip(slice(turns, 2, 1, n - 1), 2)}, 2);
  const Value filter = by_passes(taps * (signs(taps) / -size), radices);  // of their conjugates
  const Value spectrum =
      complex_product(by_passes(extended(complex_product(x, turns), size - n), radices), filter);
  // With the parts swapped before and after it, a transform is its own inverse.
  const Value sums = flip(by_passes(flip(spectrum, 1), radices), 1);
  return complex_product(slice(sums, 2, 0, bins), first_turns);
}

// This one takes [batch, n, parts] and gives [batch, bins, 2].
Value forward(Value lines, Dim bins) {
  const Dim n = lines.dim(1);
  const Dim parts = lines.dim(2);
  if (n.is_constant() ? decide_less_equal(n * parts * bins * 2, kMaxTableElements)
                      : decide_less_equal(n, kMaxRadix)) {
    const Value table = move_axis(roots_of_unity(lines, n, n, parts, bins), 0, -1);
    return split_axis(matmul(merge_axes(lines, 1), reshape(table, {n * parts, bins * 2})), 1,
                      {bins, 2});
  }
  const Value x = swap_axes(lines, 1, 2);
  const Shape radices = factors_of(n);
  if (decide_less(product(radices), n)) return swap_axes(by_convolution(x, bins), 1, 2);
  // The slice takes all, and spares the stage a guard that would define n by itself.
  return swap_axes(slice(by_passes(slice(x, 2, 0, product(radices)), radices), 2, 0, bins), 1, 2);
}

int64_t tipped_part(int64_t /*id*/, int64_t length, int64_t /*unused*/, int64_t /*unused*/) {
  return std::has_single_bit(static_cast<uint64_t>(length)) ? -1 : 1;
}

// Bin 0 of a real signal is real, and PyTorch's exported atan2 then gives a negative one the phase
// -pi, where the model was trained with +pi. ONNX Runtime's rounding errors tip it to +pi, except
// at powers of two. Vocoders sound different if we do not, so we tip it too, by far less than a
// rounding.
Value with_tipped_phase(Value spectrum, Dim length) {
  const Dim tipped = opaque(tipped_part, 0, {length});
  if (tipped == -1) return spectrum;
  const Value parts = merge_axes(spectrum, 1);
  const Value is_tipped = equal(iota(parts.graph(), DType::I32, parts.dim(1)), tipped);
  return reshape(select(is_tipped, slice(parts, 1, 0, 1) * -0x1p-60, parts), spectrum.shape());
}

}  // namespace

Value conjugate(Value x) { return x * (1 - iota(x.graph(), x.dtype(), 2) * 2); }

Value fourier_transform(Value x, int sign, Dim bins) {
  const int64_t parts = pin(x.dim(-1));
  require(parts == 1 || parts == 2, "the last axis should have length 1 or 2, but has {}", parts);
  require(is_float(x.dtype()), "the signal should hold floats");
  require(decide_less(0, x.dim(-2)) && decide_less(x.dim(-2), 1 << 29),
          "a transform of length {} is out of range", x.dim(-2).value());
  const Shape batch = lengths_of(x, 0, x.rank() - 2);
  const Value lines = reshape(x, {product(batch), x.dim(-2), parts});
  if (sign > 0) {
    const Value spectrum =
        parts == 1 ? conjugate(forward(lines, bins)) : flip(forward(flip(lines, 2), bins), 2);
    return split_axis(spectrum, 0, batch);
  }
  const Value spectrum = forward(lines, bins);
  return split_axis(parts == 1 ? with_tipped_phase(spectrum, x.dim(-2)) : spectrum, 0, batch);
}

}  // namespace sanderling::onnx
