#pragma once

#include <filesystem>
#include <optional>

#include "graph/stage.h"

namespace sanderling::onnx {

struct LoadOptions {
  /// The only place from which external data is read. Absent for a model that was given as bytes.
  std::optional<std::filesystem::path> folder;
  /// Values of the main graph to add to its outputs.
  std::vector<std::string> extra_outputs;
};

/// Reads and checks a model, skipping the bytes of its large tensors. One error lists all the
/// operators that are not supported.
Task<std::unique_ptr<FrontEnd>> load(std::shared_ptr<const Source> source, Constants& constants,
                                     LoadOptions options);

}  // namespace sanderling::onnx
