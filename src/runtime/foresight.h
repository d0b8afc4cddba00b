// A model with caches will be asked for one more position, again and again, and then for prompts of
// other lengths. Where code compiles in the background, their kernels are made along with the
// first.
#pragma once

#include "runtime/caches.h"

namespace sanderling {

/// Tells the executables of the symbols' present values, and then of those that such runs would
/// have. It leaves the symbols as they were.
Task<> foresee_runs(std::span<const CacheGroup> groups, Symbols& symbols,
                    std::span<const std::unique_ptr<Executable>> executables);

}  // namespace sanderling
