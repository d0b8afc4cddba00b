#include "graph/winograd.h"

#include <memory>

namespace sanderling::winograd {
namespace {

/// The last row is a quarter of the usual one, which makes all 36 products alike in size.
constexpr float kWeightTransform[kPatch][3] = {
    {1.F / 4, 0, 0},
    {-1.F / 6, -1.F / 6, -1.F / 6},
    {-1.F / 6, 1.F / 6, -1.F / 6},
    {1.F / 24, 1.F / 12, 1.F / 6},
    {1.F / 24, -1.F / 12, 1.F / 6},
    {0, 0, 1.F / 4},
};

/// Of the three runs of `count` that start at `from`.
void combine(const float (&factors)[3], const float* from, size_t count, float* to) {
  const auto [a, b, c] = factors;
  for (size_t i = 0; i < count; ++i)
    to[i] = a * from[i] + b * from[count + i] + c * from[2 * count + i];
}

}  // namespace

void transform_weights(const float* taps, size_t count, float* points) {
  for (int row = 0; row < kPatch; ++row) transform_row(row, taps, count, points);
}

void transform_row(int row, const float* taps, size_t count, float* points) {
  const auto line = std::make_unique_for_overwrite<float[]>(3 * count);
  combine(kWeightTransform[row], taps, 3 * count, line.get());
  for (int column = 0; column < kPatch; ++column) {
    combine(kWeightTransform[column], line.get(), count, points + (row * kPatch + column) * count);
  }
}

}  // namespace sanderling::winograd
