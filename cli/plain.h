// What the CPU computes unfused and in float32, and how far a right answer may lie from it.
#pragma once

#include "inputs.h"
#include "sanderling/session.h"
#include "tensor_files.h"

namespace sanderling::cli {

/// The model's outputs, and the extra ones that the session was created with.
Results results_of(Session& session, const Inputs& inputs, const std::vector<std::string>& extra);
Results plain_results(const Arguments& args, const Inputs& inputs,
                      const std::vector<std::string>& extra);

/// The largest relative L2 difference among the value's tensors.
double difference_in(const std::string& name, const Results& actual, const Results& reference);

/// For the narrowest type that the model computes in. The more of its `values`, the better.
double tolerance_for_types(const ModelInfo& model, const Results& values);

/// Whether the node rounds an activation to integers.
bool quantizes(const NodeInfo& node);

/// In a model that quantises its activations, the least difference tips an element to the next
/// integer. That tips more in the next layer, until two right runs differ by as much as quantising
/// costs. This measures it for each value of `plain`: how far it moves in runs whose weights and
/// inputs are nudged. Empty for other models.
std::map<std::string, double> rounding_noise(const Arguments& args, const ModelInfo& model,
                                             const Inputs& inputs,
                                             const std::vector<std::string>& extra,
                                             const Results& plain);

}  // namespace sanderling::cli
