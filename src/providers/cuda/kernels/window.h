#pragma once

#include "providers/cuda/code.h"

namespace sanderling::cuda {

/// Of a tensor whose channels are last.
inline Shape spatial_lengths(const View& view) {
  return {view.shape().begin() + 1, view.shape().end() - 1};
}

/// Includes window.cu for a window on `x`, and defines `$taps`.
void include_window(Code& code, const op::Window& window, const View& x, bool transposed);
/// Computes a Conv or a ConvTranspose by cuDNN, if it can.
bool plan_cudnn_convolution(Kernel& kernel, const op::Window& window, int64_t groups);
/// Computes a Conv of one group by Winograd's method, if it can and that pays.
bool plan_winograd(Kernel& kernel, const op::Window& window);

}  // namespace sanderling::cuda
