// What the planners of Pool, Conv and ConvTranspose share. Their tensors are [batch, spatial...,
// channels].
#pragma once

#include "gpu/code.h"

namespace sanderling::gpu {

Shape spatial_lengths(const View& view);
/// Whether each pixel of the result is made from the same pixel of `x` alone.
bool is_pointwise(const op::Window& window, const View& x);
/// Sets the number of the window's `taps` and `axes`, whether to have them `unrolled`, and an array
/// for each of its properties.
void set_window(Code& code, const op::Window& window, const View& x, const Capabilities& gpu);

/// A 3x3 convolution in a quarter of the multiplications: F(4x4, 3x3) of Lavin and Gray, "Fast
/// Algorithms for Convolutional Neural Networks". Each 6x6 patch of the input is transformed, 36
/// matrix products follow, and their results are transformed into a tile of 4x4 pixels.
struct WinogradTiles {
  /// Whether a Conv may be computed this way. Its provider says whether that pays.
  static bool suit(const Kernel& kernel);
  explicit WinogradTiles(const Kernel& kernel);

  /// What a transform needs to read patches: `x`, and the sizes.
  void define_patches(Code& code, int width) const;
  /// What the last one needs besides, to write `result` and to compute unsound pixels plainly.
  void define_pixels(Code& code, int width) const;

  const Kernel& kernel;
  Shape output;
  Dim down, across, count;  // of tiles
  Dim channels, columns;    // of the input, and of the result
};

/// Splits the last axis into `groups` parts.
View in_groups(View view, int64_t groups);

}  // namespace sanderling::gpu
