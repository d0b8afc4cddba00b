#pragma once

#include "graph/constant.h"
#include "onnx/file/external_data.h"
#include "onnx/file/tensor_proto.h"

namespace sanderling::onnx {

/// Tensors on the CPU to take in place of the initializers of their names.
using Replacements = std::map<std::string, Tensor>;

/// Turns a model's tensors into constants. Large ones stay where they are.
class Weights {
 public:
  Weights(Constants& constants, std::shared_ptr<const Source> model,
          const Replacements* replacements)
      : constants_(constants), model_(std::move(model)), replacements_(replacements) {}

  const Constant* add_initializer(const TensorDef& def);
  const Constant* add_initializer(const std::string& name, Tensor tensor);
  const Constant* add(const TensorDef& def);
  const Constant* add(Tensor tensor);
  /// Opens the other files, and reads the small tensors in them.
  Task<> finish(const FileOpener& open);
  uint64_t total_bytes() const { return total_bytes_; }

 private:
  /// Null if it has none.
  const Constant* add_replacement(const std::string& name, DType type,
                                  const std::vector<int64_t>& shape);
  const Constant* add_external(const TensorDef& def);
  const Constant* add_range(const TensorDef& def, std::shared_ptr<const Source> source,
                            uint64_t offset);

  Constants& constants_;
  std::shared_ptr<const Source> model_;
  const Replacements* replacements_;
  ExternalData external_;
  std::vector<const Constant*> small_;
  uint64_t total_bytes_ = 0;
};

}  // namespace sanderling::onnx
