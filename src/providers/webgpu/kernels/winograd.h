// Winograd's method (gpu/kernels/window.h), with the weights transformed once, as they load.
#pragma once

#include "providers/webgpu/target.h"

namespace sanderling::webgpu {

/// Whether a Conv can be computed this way, and is large enough to gain by it.
bool suits_winograd(const Kernel& kernel);
void plan_winograd(Kernel& kernel);

}  // namespace sanderling::webgpu
