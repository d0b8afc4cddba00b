#pragma once

#include "gpu/provider.h"

namespace sanderling::webgpu {

/// For the current seat.
std::unique_ptr<Executable> make_executable(gpu::KernelProvider& provider,
                                            gpu::Catalogue& catalogue);

}  // namespace sanderling::webgpu
