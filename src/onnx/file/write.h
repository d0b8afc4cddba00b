#pragma once

#include "onnx/file/model.h"

namespace sanderling::onnx {

/// Stores a constant in another file and gives the entries of its external data, or gives none.
using StoreOutside = std::function<std::map<std::string, std::string>(const Constant&)>;

/// A ModelProto. Throws if the weights that are inside it take over 2 GB.
Task<std::string> write_model(const ModelDef& model, Constants& constants,
                              StoreOutside outside = nullptr);

}  // namespace sanderling::onnx
