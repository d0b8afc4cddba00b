// A 3x3 convolution in a quarter of the multiplications: F(4x4, 3x3) of Lavin and Gray, "Fast
// Algorithms for Convolutional Neural Networks". Each 6x6 patch of the input is transformed, 36
// matrix products follow, and their results are transformed into 4x4 pixels.
#pragma once

#include "providers/webgpu/kernel.h"

namespace sanderling::webgpu {

/// Whether a Conv can be computed this way, and is large enough to gain by it.
bool suits_winograd(const Kernel& kernel);
void plan_winograd(Kernel& kernel);

}  // namespace sanderling::webgpu
