// What WebGPU's own planners, in kernels/, start from.
#pragma once

#include "gpu/slabs.h"

namespace sanderling::webgpu {

using namespace gpu;
using gpu::View;  // not the one of graph/layout.h

Target target_for(const Capabilities& gpu, bool optimize);

}  // namespace sanderling::webgpu
