#pragma once

#include "providers/webnn/web/memory.h"
#include "runtime/provider.h"

namespace sanderling::webnn {

/// The region as one MLGraph.
std::unique_ptr<Executable> make_executable(const Region& region, Queue& queue,
                                            const ProviderContext& context);

}  // namespace sanderling::webnn
