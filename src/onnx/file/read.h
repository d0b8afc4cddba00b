#pragma once

#include "onnx/file/model.h"

namespace sanderling::onnx {

/// A .ort file starts with a small offset and "ORTM". So does an ONNX file that ORTModule made,
/// but for the offset.
bool is_ort_format(std::span<const std::byte> start);

/// Reads an ONNX or a .ort file. If it is something else, the error says what.
Task<ModelDef> read_model(std::shared_ptr<const Source> source, Constants& constants,
                          const FileOpener& open_external,
                          const std::map<std::string, Tensor>* replacements = nullptr);

}  // namespace sanderling::onnx
