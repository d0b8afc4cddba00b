// The Gpu on a browser's WebGPU, which it reaches through js/src/webgpu/bridge.ts.
#pragma once

#include "base/web/value.h"
#include "providers/webgpu/gpu.h"

namespace sanderling::webgpu {

std::unique_ptr<Gpu> make_web_gpu(js::Value bridge);

/// The GPUBuffer.
const js::Value& handle_of(const GpuBuffer& buffer);
const js::Value& handle_of(const Channel& channel);
/// Stands for a GPUBuffer that holds a tensor of this many bytes, and leaves it alive when
/// released. One GPUBuffer always gets the same id, so that its bind groups are found again.
std::shared_ptr<GpuBuffer> callers_buffer(Gpu& gpu, const js::Value& buffer, size_t bytes);

}  // namespace sanderling::webgpu
