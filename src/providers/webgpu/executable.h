#pragma once

#include "providers/webgpu/weights.h"

namespace sanderling::webgpu {

/// All the arguments outlive the result.
std::unique_ptr<Executable> make_executable(const Region& region, GpuMemory& memory,
                                            Weights& weights, Statistics& statistics);

}  // namespace sanderling::webgpu
