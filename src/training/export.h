// A trained model as ordinary ONNX.
#pragma once

#include "training/course.h"

namespace sanderling::training {

/// All but the loss. Throws if there are no others.
std::vector<std::string> default_outputs(const ModelDef& model, const std::string& loss);

/// `values` are the parameters', on the host, or none for an adapter's. An output may be any value
/// of the main graph.
Task<std::string> write_trained_model(const Course& course, std::span<const Tensor> values,
                                      std::span<const std::string> outputs, Constants& constants);

}  // namespace sanderling::training
