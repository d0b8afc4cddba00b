// Each dispatch on a GPU costs some microseconds, however little it does. So neighbouring Maps that
// do not depend on each other, such as those that rotate queries and keys and append to a cache,
// share one. So may a step and the next, which reads its result.
#pragma once

#include "runtime/region.h"

namespace sanderling::gpu {

/// The steps that one kernel computes: several Maps, such a pair, or any one step.
using Bundle = std::span<const Step>;

/// Whether the kernel of a step also takes the next.
using Pairs = std::function<bool(const Step& first, const Step& next)>;

/// All the steps, in order.
std::vector<Bundle> bundles_of(const Region& region, const Pairs& pairs = nullptr);
/// Whether its results have no elements, for the symbols' present values.
bool is_empty(const Step& step);
/// The index of the bundle that has this step.
int bundle_with(std::span<const Bundle> bundles, const Step& step);

}  // namespace sanderling::gpu
