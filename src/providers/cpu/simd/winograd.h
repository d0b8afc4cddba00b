// The transforms on either side of a Winograd convolution's products, for one tile.
#pragma once

#include <cstdint>

namespace sanderling::cpu {

struct WinogradKernels {
  /// From the 36 pixels of a patch, line by line. Writes whole vectors.
  void (*to_points)(const float* const* pixels, int64_t channels, float* points,
                    int64_t point_stride);
  /// To four lines of four pixels, each of `width` channels, which is whole vectors. Returns
  /// whether the tile, of which only the first `rows` and `columns` count, is sound
  /// (graph/winograd.h).
  bool (*to_pixels)(const float* points, int64_t point_stride, int64_t width, float* pixels,
                    int64_t line_stride, int64_t rows, int64_t columns);
};

/// The best for this processor.
const WinogradKernels& winograd_kernels();

}  // namespace sanderling::cpu
