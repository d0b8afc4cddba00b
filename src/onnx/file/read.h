#pragma once

#include "onnx/file/model.h"

namespace sanderling::onnx {

/// Reads an ONNX file. If it is something else, the error says what.
Task<ModelDef> read_model(std::shared_ptr<const Source> source, Constants& constants,
                          const FileOpener& open_external);

}  // namespace sanderling::onnx
