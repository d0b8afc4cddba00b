// Microkernels for windows that take each channel by itself.
#pragma once

#include "providers/cpu/simd/tiles.h"

namespace sanderling::cpu {

struct ChannelKernels {
  /// c[i][j] is the sum over segments s of a[s][i][j] * b[s][j].
  TileFunction depthwise;
  /// The same without b.
  TileFunction pool_max, pool_sum;
  /// `depthwise` on (a ^ flip), for bytes a and 16-bit b, in pairs of whole vectors.
  void (*depthwise_bytes)(const Tile&, uint8_t flip);
  /// `pool_max` for bytes, in the order of (a ^ flip).
  void (*pool_max_bytes)(const Tile&, uint8_t flip);
};

/// The best for this processor.
const ChannelKernels& channel_kernels();

}  // namespace sanderling::cpu
