// Runs a model in ONNX Runtime, which Python has far more often than the system does.
#pragma once

#include "inputs.h"
#include "tensor_files.h"

namespace sanderling::cli {

struct OrtRun {
  std::string version;
  Archive outputs;
};

/// On its CPU provider, in the Python that SANDERLING_PYTHON names, or else `python3`.
OrtRun run_in_ort(const std::string& model, const Inputs& inputs);

}  // namespace sanderling::cli
