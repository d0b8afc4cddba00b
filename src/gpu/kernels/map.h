#pragma once

#include "gpu/code.h"

namespace sanderling::gpu {

/// Dispatches code that defines compute0(i), compute1(i), ... for the quads of results that have
/// these numbers of elements.
void dispatch_maps(Code& code, const Shape& counts, const Capabilities& gpu);

}  // namespace sanderling::gpu
