#pragma once

#include "graph/stage.h"

namespace sanderling::onnx {

struct LoadOptions {
  FileOpener open_external;
  /// Values of the main graph to add to its outputs.
  std::vector<std::string> extra_outputs;
};

/// Reads and checks a model, skipping the bytes of its large tensors. One error lists all the
/// operators that are not supported.
Task<std::unique_ptr<FrontEnd>> load(std::shared_ptr<const Source> source, Constants& constants,
                                     LoadOptions options);

}  // namespace sanderling::onnx
