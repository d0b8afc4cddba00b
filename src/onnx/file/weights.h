#pragma once

#include "graph/constant.h"
#include "onnx/file/external_data.h"
#include "onnx/file/tensor_proto.h"

namespace sanderling::onnx {

/// Turns a model's tensors into constants. Large ones stay where they are.
class Weights {
 public:
  Weights(Constants& constants, std::shared_ptr<const Source> model)
      : constants_(constants), model_(std::move(model)) {}

  const Constant* add(const TensorDef& def);
  const Constant* add(Tensor tensor);
  /// Opens the other files, and reads the small tensors in them.
  Task<> finish(const FileOpener& open);
  uint64_t total_bytes() const { return total_bytes_; }

 private:
  const Constant* add_external(const TensorDef& def);
  const Constant* add_range(const TensorDef& def, std::shared_ptr<const Source> source,
                            uint64_t offset);

  Constants& constants_;
  std::shared_ptr<const Source> model_;
  ExternalData external_;
  std::vector<const Constant*> small_;
  uint64_t total_bytes_ = 0;
};

}  // namespace sanderling::onnx
