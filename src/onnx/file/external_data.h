#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "base/source.h"

namespace sanderling::onnx {

/// The files beside a model. A model cannot name any other.
class ExternalData {
 public:
  explicit ExternalData(std::optional<std::filesystem::path> model) : model_(std::move(model)) {}

  std::shared_ptr<const Source> open(const std::string& location);

 private:
  std::optional<std::filesystem::path> model_;
  std::map<std::string, std::shared_ptr<const Source>> files_;
};

}  // namespace sanderling::onnx
