// A result that others read too cannot pass through an epilogue. But a kernel can do the next
// step's work on it as it writes it: compute a Map, such as the activation after a residual sum, or
// find the range for a Quantize.
#pragma once

#include "gpu/kernel.h"

namespace sanderling::gpu {

/// The workgroup memory in which a kernel finds a range.
constexpr int kRangeBytes = 16;

bool can_follow(const Region& region, const Step& leader, const Step& next, const Target& target);

}  // namespace sanderling::gpu
