#pragma once

#include "onnx/file/model.h"

namespace sanderling::onnx {

/// A ModelProto that has all its weights inside. Throws if that takes over 2 GB.
Task<std::string> write_model(const ModelDef& model, Constants& constants);

}  // namespace sanderling::onnx
