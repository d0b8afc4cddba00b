#pragma once

#include <map>

#include "base/source.h"

namespace sanderling::onnx {

/// The other files that hold a model's tensors. Opening one may take waiting, so they are noted
/// while the model is parsed, and opened afterwards.
class ExternalData {
 public:
  /// A source that can be read once open_all() is done.
  std::shared_ptr<const Source> note(const std::string& tensor, const std::string& location,
                                     uint64_t offset, uint64_t length);
  /// Checks that each file has all the ranges that were noted.
  Task<> open_all(const FileOpener& open);

 private:
  struct File;
  std::map<std::string, std::shared_ptr<File>> files_;
};

}  // namespace sanderling::onnx
