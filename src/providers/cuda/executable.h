#pragma once

#include "gpu/provider.h"

namespace sanderling::cuda {

/// For the current seat. As a bind begins, it sets `earlier_binds` to how many it has had.
std::unique_ptr<Executable> make_executable(gpu::KernelProvider& provider,
                                            gpu::Catalogue& catalogue, uint64_t& earlier_binds);

}  // namespace sanderling::cuda
