// Each dispatch on a GPU costs some microseconds, however little it does. So neighbouring Maps that
// do not depend on each other, such as those that rotate queries and keys and append to a cache,
// share one.
#pragma once

#include "runtime/region.h"

namespace sanderling {

/// The steps that one kernel computes: several Maps, or any one step.
using Batch = std::span<const Step>;

/// All the steps, in order.
std::vector<Batch> batches_of(const Region& region);
/// Whether its results have no elements, for the symbols' present values.
bool is_empty(const Step& step);
/// The index of the batch that has this step.
int batch_with(std::span<const Batch> batches, const Step& step);

}  // namespace sanderling
