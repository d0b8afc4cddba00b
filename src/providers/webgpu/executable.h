#pragma once

#include "providers/webgpu/weights.h"

namespace sanderling::webgpu {

/// All the arguments outlive the result. `draws` counts the session's runs of Random.
std::unique_ptr<Executable> make_executable(const Region& region, GpuMemory& memory,
                                            Weights& weights, const ProviderContext& context,
                                            uint32_t& draws);

}  // namespace sanderling::webgpu
