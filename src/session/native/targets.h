#pragma once

#include "sanderling/info.h"
#include "sanderling/options.h"

namespace sanderling {

/// Stores a run's outputs in the options' `output_tensors`, which then take their places.
void store_in_targets(std::span<AnyValue> outputs, const RunOptions& options,
                      const ModelInfo& model);

}  // namespace sanderling
