#pragma once

#include "graph/stage.h"
#include "onnx/script.h"

namespace sanderling::onnx {

struct Family;

struct LoadOptions {
  FileOpener open_external;
  /// Values of the main graph to add to its outputs.
  std::vector<std::string> extra_outputs;

  // Any of these may be null.
  const std::map<std::string, Tensor>* replacements = nullptr;
  std::function<void(const ModelDef&, Constants&)> on_read;
  CustomLowering custom;
};

/// Reads and checks a model, skipping the bytes of its large tensors. One error lists all the
/// operators that are not supported.
Task<std::unique_ptr<FrontEnd>> load(std::shared_ptr<const Source> source, Constants& constants,
                                     LoadOptions options);

/// For a model that has been read already, and may use `more` operators than the table has.
std::unique_ptr<FrontEnd> front_end_of(ModelDef model, Constants& constants, const Family& more);

}  // namespace sanderling::onnx
