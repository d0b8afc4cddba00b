#pragma once

#include <filesystem>
#include <optional>

#include "onnx/file/model.h"

namespace sanderling::onnx {

/// Reads an ONNX file. If it is something else, the error says what.
Task<ModelDef> read_model(std::shared_ptr<const Source> source, Constants& constants,
                          std::optional<std::filesystem::path> file);

}  // namespace sanderling::onnx
