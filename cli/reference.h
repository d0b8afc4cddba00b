// Outputs that did not come from us: saved ones, or ONNX Runtime's.
#pragma once

#include "inputs.h"
#include "tensor_files.h"

namespace sanderling::cli {

struct Reference {
  /// For people.
  std::string name;
  /// It may lack some, but not all.
  Results outputs;
};

/// What --reference names.
Reference load_reference(const Arguments& args, const ModelInfo& model, const Inputs& inputs);

}  // namespace sanderling::cli
