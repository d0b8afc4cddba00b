// While the device is idle, races the kernels that take most of a region's time against what their
// planners would choose under other leanings. The winners go to the device's Tunings.
#pragma once

#include "gpu/provider.h"

namespace sanderling::webgpu {

/// Bundles, by the problem of their kernels.
using Entrants = std::map<size_t, std::vector<size_t>>;

/// For the symbols' present values. It returns at once, and the races end with the catalogue.
void race_when_idle(gpu::KernelProvider& provider, const gpu::Catalogue& catalogue,
                    Entrants entrants);

}  // namespace sanderling::webgpu
