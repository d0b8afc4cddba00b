// Changes float32 numbers by a part in some thousands, to see how much that changes a result.
#pragma once

#include <random>

#include "inputs.h"

namespace sanderling::cli {

/// `model` is an ONNX file that a session has accepted.
void nudge_weights(std::string& model, std::mt19937& random);
Inputs nudged(Inputs inputs, std::mt19937& random);

}  // namespace sanderling::cli
