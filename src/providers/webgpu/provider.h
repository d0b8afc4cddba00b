#pragma once

#include "providers/webgpu/memory.h"
#include "providers/webgpu/options.h"
#include "runtime/provider.h"

namespace sanderling::webgpu {

std::unique_ptr<Provider> make_provider(const ProviderContext& context, DeviceInfo info,
                                        const std::shared_ptr<GpuMemory>& memory,
                                        const Options& options);

}  // namespace sanderling::webgpu
