#pragma once

#include "onnx/file/model.h"
#include "onnx/file/weights.h"

namespace sanderling::onnx {

/// Parses what skim() made of a model.
ModelDef parse_model(const std::string& skimmed, Weights& weights);

}  // namespace sanderling::onnx
