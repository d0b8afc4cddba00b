// Winograd's F(4x4, 3x3) computes a tile of 4x4 pixels from a patch of 6x6 with 36 products, where
// a plain convolution takes 144. Each provider transforms the pixels itself.
//
// Every pixel of a tile is made of all the products, in which what lies outside its window only
// cancels. An infinity or a NaN does not cancel, and an outlier leaves its rounding errors. So a
// tile is *sound* only if none of its products dwarfs a pixel, and is otherwise computed plainly.
// Both are measured by the largest of many channels, as any one may be near zero by chance.
#pragma once

#include <cstddef>

namespace sanderling::winograd {

constexpr int kTile = 4, kPatch = 6, kPoints = kPatch * kPatch, kTaps = 9;

/// Each pixel of a sound tile is at least this share of the largest product. For trained ResNets on
/// photographs, the least share is about 1/24 among 16 channels and 1/12 among all.
constexpr float kLeastShare = 1.F / 32;
/// Larger products may overflow on their way to the pixels.
constexpr float kLargestProduct = 1e35F;
/// With fewer, tiles would often seem unsound.
constexpr int kLeastOutputChannels = 16;

/// From [3, 3, count] to [36, count].
void transform_weights(const float* taps, size_t count, float* points);
/// Only one row of the 6 by 6.
void transform_row(int row, const float* taps, size_t count, float* points);

}  // namespace sanderling::winograd
