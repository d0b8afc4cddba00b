#include "onnx/ops/roots_of_unity.h"

#include <cmath>
#include <numbers>

#include "onnx/ops/host_table.h"

namespace sanderling::onnx {
namespace {

struct Complex {
  double real, imaginary;
};

// Reducing the angle in integers makes the values on the axes exact.
Complex exact_power(int64_t exponent, int64_t n) {
  const int64_t quarters = (n - exponent) % n * 4;
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(quarters % n) / static_cast<double>(n);
  Complex root = {std::cos(angle), std::sin(angle)};
  for (int64_t i = 0; i < quarters / n; ++i) root = {-root.imaginary, root.real};
  return root;
}

// A new length needs new tables, so each power costs one product and not a sine and a cosine.
class Powers {
 public:
  explicit Powers(int64_t n) : n_(n) {
    for (int64_t i = 0; i < std::min(n, kFine); ++i) fine_.push_back(exact_power(i, n));
    for (int64_t i = 0; i < n; i += kFine) coarse_.push_back(exact_power(i, n));
  }

  // The exponent starts from zero and goes up by `step`, which itself goes up by `bend`.
  template <class T>
  void write(int64_t count, int64_t step, int64_t bend, T* reals, T* imaginaries) const {
    const auto sum = [n = n_](int64_t a, int64_t b) { return a + b < n ? a + b : a + b - n; };
    for (int64_t i = 0, exponent = 0; i < count; ++i) {
      const Complex a = coarse_[static_cast<size_t>(exponent) / kFine];
      const Complex b = fine_[static_cast<size_t>(exponent) % kFine];
      reals[i] = static_cast<T>(a.real * b.real - a.imaginary * b.imaginary);
      imaginaries[i] = static_cast<T>(a.real * b.imaginary + a.imaginary * b.real);
      exponent = sum(exponent, step);
      step = sum(step, bend);
    }
  }

 private:
  static constexpr int64_t kFine = 512;

  int64_t n_;
  std::vector<Complex> fine_, coarse_;
};

template <class T>
void fill_roots(Tensor& table, const Tensor& n) {
  const Powers powers(n.elements<int64_t>()[0]);
  const int64_t parts = table.shape()[2];
  const int64_t columns = table.shape()[3];
  for (int64_t row = 0; row < table.shape()[1]; ++row) {
    T* reals = table.elements<T>().data() + row * parts * columns;
    T* imaginaries = reals + table.size() / 2;
    powers.write(columns, row, 0, reals, imaginaries);
    for (int64_t i = 0; parts == 2 && i < columns; ++i) {
      reals[columns + i] = -imaginaries[i];
      imaginaries[columns + i] = reals[i];
    }
  }
}

template <class T>
void fill_chirp(Tensor& table, const Tensor& /*n*/) {
  const int64_t n = table.shape()[1];
  T* reals = table.elements<T>().data();
  Powers(2 * n).write(n, 1, 2, reals, reals + n);
}

}  // namespace

Value roots_of_unity(Value like, Dim n, Dim rows, Dim parts, Dim columns) {
  const auto make =
      like.dtype() == DType::F64 ? host_table<fill_roots<double>> : host_table<fill_roots<float>>;
  return make("RootsOfUnity", {like.dtype(), {2, rows, parts, columns}},
              shape_tensor(like.graph(), {n}));
}

Value chirp(Value like, Dim n) {
  const auto make =
      like.dtype() == DType::F64 ? host_table<fill_chirp<double>> : host_table<fill_chirp<float>>;
  return make("Chirp", {like.dtype(), {2, n}}, shape_tensor(like.graph(), {n}));
}

}  // namespace sanderling::onnx
