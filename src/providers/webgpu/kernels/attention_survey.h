// Finds the keys that a mask leaves some weight, so that attention can pass over the others.
#pragma once

#include "providers/webgpu/target.h"

namespace sanderling::webgpu {

/// Gives a buffer with two words for each batch and block of queries: where its keys begin and end.
/// Gives nothing, and adds no dispatch, unless the kernel is long enough to repay two of them.
std::optional<Resource> survey_keys(Kernel& kernel, int block_queries);

}  // namespace sanderling::webgpu
