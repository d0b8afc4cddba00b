// A short transform is a product with a table. A long one is made of short ones.
#include "onnx/ops/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

/// Small enough for a table to be kept as a constant.
constexpr int64_t kMaxTableElements = 1 << 18;

// exp(2 pi i * turns / n). Reducing the angle in integers makes the values on the axes exact.
std::array<double, 2> root_of_unity(int64_t turns, int64_t n) {
  const int64_t quarters = (turns % n + n) % n * 4;
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(quarters % n) / static_cast<double>(n);
  std::array root = {std::cos(angle), std::sin(angle)};
  for (int64_t i = 0; i < quarters / n; ++i) root = {-root[1], root[0]};
  return root;
}

// [rows, parts, columns, 2]: the n-th root of unity to the power sign * row * column, or without
// columns sign * row * row. Part 1 is that times i.
Value roots(Value like, int sign, Dim n, Dim rows, Dim parts, std::optional<Dim> columns) {
  const DType type = like.dtype();
  const Shape shape = {rows, parts, columns.value_or(1), 2};
  const auto fill = [=, squares = !columns](std::span<const Tensor> in) {
    const std::span sizes = in[0].elements<int64_t>();
    Tensor table(type, {sizes.begin(), sizes.end() - 1});
    std::byte* next = table.bytes().data();
    for (int64_t row = 0; row < sizes[0]; ++row) {
      for (int64_t i = 0; i < sizes[1] * sizes[2]; ++i) {
        std::array root = root_of_unity(sign * row * (squares ? row : i % sizes[2]), sizes.back());
        if (i >= sizes[2]) root = {-root[1], root[0]};
        for (const double part : root) {
          store_scalar(type, from_real(part), next);
          next += size_of(type);
        }
      }
    }
    return table;
  };
  return host("RootsOfUnity", {shape_tensor(like.graph(), join({shape, {n}}))}, {type, shape},
              fill);
}

// `a` may be real.
Value complex_product(Value a, Value b) {
  const Value by_real = slice(a, -1, 0, 1) * b;
  if (a.dim(-1) == 1) return by_real;
  return by_real + slice(a, -1, 1, 1) * flip(conjugate(b), -1);
}

Value transform(Value x, int sign, Dim bins);

// Cooley and Tukey: a transform down each column of a matrix, then one along each row.
Value by_factors(Value x, int sign, int64_t rows, int64_t columns) {
  const Dim batch = x.dim(0);
  const auto each = [&](Value matrix) {
    const Value lines = merge_axes(swap_axes(matrix, 1, 2), 0, 2);
    return split_axis(transform(lines, sign, lines.dim(1)), 0, {batch, matrix.dim(2)});
  };
  const Value twiddles = squeeze(roots(x, sign, rows * columns, columns, 1, rows), 1);
  const Value turned = complex_product(each(split_axis(x, 1, {rows, columns})), twiddles);
  return merge_axes(swap_axes(each(turned), 1, 2), 1, 3);
}

// Bluestein: for a prime length, the transform is a convolution, done at a power of two.
Value by_convolution(Value x, int sign, int64_t n) {
  const auto size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
  const auto extended = [&](Value part, Dim length) {
    return pad(part, op::Pad::Fill, {0, 0, 0}, {0, length - n, 0});
  };
  const Value chirp = reshape(roots(x, sign, 2 * n, n, 1, std::nullopt), {1, n, 2});
  const Value filter =
      conjugate(concat({extended(chirp, size - n + 1), flip(slice(chirp, 1, 1, n - 1), 1)}, 1));
  const Value spectrum = complex_product(
      transform(extended(complex_product(x, chirp), size), -1, size), transform(filter, -1, size));
  return complex_product(transform(spectrum, 1, n), chirp) / size;
}

// x is [batch, n, 1 or 2].
Value transform(Value x, int sign, Dim bins) {
  const Dim parts = x.dim(2);
  if (decide_less_equal(x.dim(1) * parts * bins * 2, kMaxTableElements)) {
    const Value table = roots(x, sign, x.dim(1), x.dim(1), parts, bins);
    return split_axis(matmul(merge_axes(x, 1), reshape(table, {x.dim(1) * parts, bins * 2})), 1,
                      {bins, 2});
  }
  const int64_t n = pin(x.dim(1));
  auto factor = static_cast<int64_t>(std::sqrt(static_cast<double>(n)));
  while (n % factor != 0) --factor;
  const Value all =
      factor == 1 ? by_convolution(x, sign, n) : by_factors(x, sign, factor, n / factor);
  return slice(all, 1, 0, bins);
}

int64_t bits_set(int64_t /*id*/, int64_t number, int64_t /*unused*/, int64_t /*unused*/) {
  return std::popcount(static_cast<uint64_t>(number));
}

// Bin 0 of a real signal is real, and PyTorch's exported atan2 then gives a negative one the phase
// -pi, where the model was trained with +pi. ONNX Runtime's rounding errors tip it to +pi, except
// at powers of two. Vocoders sound different if we do not, so we tip it too, by far less than a
// rounding.
Value with_tipped_phase(Value spectrum, Dim length) {
  if (decide_equal(opaque(bits_set, 0, {length}), 1)) return spectrum;
  const Value parts = merge_axes(spectrum, 1);
  const Value is_tipped = equal(iota(parts.graph(), DType::I32, parts.dim(1)), 1);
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
  const Value spectrum = transform(lines, sign, bins);
  return split_axis(parts == 1 && sign < 0 ? with_tipped_phase(spectrum, x.dim(-2)) : spectrum, 0,
                    batch);
}

}  // namespace sanderling::onnx
