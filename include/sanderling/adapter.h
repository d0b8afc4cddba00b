#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sanderling/tensor.h"

namespace sanderling {

/// What an `.onnx_adapter` file holds. The format is ONNX Runtime's.
struct AdapterFile {
  static constexpr int kFormatVersion = 1;

  /// Values for a model's inputs, mostly the overridable ones.
  std::map<std::string, Tensor> parameters;
  /// For the caller's own use.
  int32_t adapter_version = 0, model_version = 0;

  /// Both throw ErrorCode::InvalidModel if it is damaged. `name` is for messages.
  static AdapterFile read(const std::filesystem::path& path);
  static AdapterFile parse(std::span<const std::byte> bytes, const std::string& name = "");
  /// The parameters must be on the CPU.
  std::vector<std::byte> serialize() const;
  /// Replaces the file whole, or leaves it as it was.
  void save(const std::filesystem::path& path) const;
};

/// Weights that a run can lay over its model's: see RunOptions::adapters. They never change, and
/// any sessions and threads may share them. A session on a GPU keeps a copy there, until its first
/// run after the adapter and all copies of it are gone.
class LoraAdapter {
 public:
  /// Both copy the contents of an `.onnx_adapter` file.
  explicit LoraAdapter(const std::filesystem::path& path);
  explicit LoraAdapter(std::span<const std::byte> bytes, const std::string& name = "");

 private:
  friend class Adapters;
  std::shared_ptr<const AdapterFile> file_;
};

}  // namespace sanderling
