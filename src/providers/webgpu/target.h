// What WebGPU's own planners, in kernels/, start from.
#pragma once

#include "gpu/slabs.h"
#include "providers/webgpu/gpu.h"

namespace sanderling::webgpu {

using namespace gpu;
using gpu::View;  // not the one of graph/layout.h

Target target_for(const Capabilities& gpu, bool optimize);

Shader shader_of(const Dispatch& dispatch);
/// For so many workgroups, of which there are some.
Command command_of(std::shared_ptr<const BindGroup> group, int64_t groups);

}  // namespace sanderling::webgpu
