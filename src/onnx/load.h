#pragma once

#include "graph/stage.h"
#include "onnx/file/model.h"

namespace sanderling::onnx {

struct Family;

struct LoadOptions {
  FileOpener open_external;
  /// Values of the main graph to add to its outputs.
  std::vector<std::string> extra_outputs;
};

/// Reads and checks a model, skipping the bytes of its large tensors. One error lists all the
/// operators that are not supported.
Task<std::unique_ptr<FrontEnd>> load(std::shared_ptr<const Source> source, Constants& constants,
                                     LoadOptions options);

/// For a model that has been read already, and may use `more` operators than the table has.
std::unique_ptr<FrontEnd> front_end_of(ModelDef model, Constants& constants, const Family& more);

}  // namespace sanderling::onnx
