#include "training/contents.h"

#include <algorithm>
#include <cmath>

#include "base/scalar.h"

namespace sanderling::training {
namespace {

/// A mask shows what it is early, and an embedding table need not be read through.
constexpr int64_t kMostRead = 1 << 20;
/// The mildest fill in use is Swin's. No learnt number is as low as the second.
constexpr double kMildFill = -100, kPlainFill = -1e9;

bool is_bit(double x) { return x == 0 || x == 1; }

bool has_fill(std::span<const double> elements, bool in_scores) {
  if (!std::ranges::all_of(elements, [](double x) { return std::isfinite(x); })) return true;
  const double lowest = std::ranges::min(elements);
  if (lowest > kMildFill) return false;
  // Learnt numbers do not repeat.
  const int64_t fills = std::ranges::count(elements, lowest);
  const int64_t zeros = std::ranges::count(elements, 0.0);
  return in_scores || lowest <= kPlainFill || fills > 1 ||
         (zeros > 0 && fills + zeros == std::ssize(elements));
}

/// Position 0 has the angle 0 at every frequency, and position 1 has the angle 1 at the first.
bool has_sinusoids(std::span<const double> elements, size_t row) {
  constexpr double kRounding = 0x1p-8;  // of bfloat16
  constexpr double kSineOfOne = 0.84147, kCosineOfOne = 0.54030;
  if (elements.size() <= row || !std::ranges::all_of(elements.first(row), is_bit)) return false;
  const double expected = elements[0] == 0 ? kSineOfOne : kCosineOfOne;
  return std::abs(elements[row] - expected) < kRounding &&
         std::ranges::all_of(elements, [](double x) { return std::abs(x) <= 1; });
}

}  // namespace

Contents contents_of(const Tensor& tensor, bool in_scores) {
  const DType type = tensor.dtype();
  const std::span<const std::byte> bytes = tensor.bytes();
  std::vector<double> elements(std::min(tensor.size(), kMostRead));
  if (elements.empty()) return {};
  for (size_t i = 0; i < elements.size(); ++i)
    elements[i] = to_real(load_scalar(type, &bytes[i * size_of(type)]));

  const int64_t row = tensor.shape().empty() ? 1 : tensor.shape().back();
  const bool is_table = row > 1 && tensor.size() > row;
  const bool uniform = std::ranges::count(elements, elements[0]) == std::ssize(elements);
  return {.uniform = uniform,
          .mask = has_fill(elements, in_scores) ||
                  (is_table && !uniform && std::ranges::all_of(elements, is_bit)),
          .sinusoids = is_table && has_sinusoids(elements, row)};
}

}  // namespace sanderling::training
