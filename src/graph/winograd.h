// Winograd's F(4x4, 3x3) computes a tile of 4x4 pixels from a patch of 6x6 with 36 products, where
// a plain convolution takes 144. Each provider transforms the pixels itself.
#pragma once

#include <cstddef>

namespace sanderling::winograd {

constexpr int kTile = 4, kPatch = 6, kPoints = kPatch * kPatch;

/// From [3, 3, count] to [36, count].
void transform_weights(const float* taps, size_t count, float* points);

}  // namespace sanderling::winograd
