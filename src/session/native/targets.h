#pragma once

#include "session/runner.h"

namespace sanderling {

/// Stores a run's outputs in the options' `output_tensors`, which then take their places.
void store_in_targets(std::span<AnyValue> outputs, const RunOptions& options,
                      const ModelInfo& model);

/// Whether a run may update a cache in place, and so cannot be tried twice.
bool overwrites_an_input(const Feeds& inputs, const RunOptions& options);

}  // namespace sanderling
