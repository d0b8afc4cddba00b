// A device's size and rates, as Capabilities has them for the estimates. WebGPU does not tell them.
#pragma once

#include "providers/webgpu/gpu.h"

namespace sanderling::webgpu {

/// From nothing but its kind, and so the same each time.
void guess_rates(Capabilities& gpu);

/// Takes a few milliseconds. Gives a text for adopt_rates, which is empty if they cannot be timed.
Task<std::string> measure_rates(Gpu& gpu);
void adopt_rates(std::string_view measured, Capabilities& gpu);

}  // namespace sanderling::webgpu
