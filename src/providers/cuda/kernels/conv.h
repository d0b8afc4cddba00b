#pragma once

#include "gpu/kernels/window.h"
#include "providers/cuda/target.h"

namespace sanderling::cuda {

/// Computes a Conv or a ConvTranspose by cuDNN, if it can.
bool plan_cudnn_convolution(Kernel& kernel, const op::Window& window, int64_t groups);
/// Computes a Conv by Winograd's method, if it can and that pays.
bool plan_winograd(Kernel& kernel);

}  // namespace sanderling::cuda
