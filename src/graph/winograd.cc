#include "graph/winograd.h"

#include <vector>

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
  std::vector<float> line(3 * count);
  for (const auto& down : kWeightTransform) {
    combine(down, taps, 3 * count, line.data());
    for (const auto& across : kWeightTransform) {
      combine(across, line.data(), count, points);
      points += count;
    }
  }
}

}  // namespace sanderling::winograd
