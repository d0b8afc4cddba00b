#pragma once

#include "session/core.h"

namespace sanderling {

/// All that a model was loaded from, so that it can be loaded again without its files.
class Contents {
 public:
  /// Both take over those options that say where data is.
  Contents(const std::filesystem::path& path, SessionOptions& options);
  Contents(std::shared_ptr<const Source> model, SessionOptions& options);

  /// The first time, it also saves the model if the options ask for that.
  Task<> load_into(SessionCore& core, const SessionOptions& options);

 private:
  void take_data(const std::optional<std::filesystem::path>& path, SessionOptions& options);
  Task<std::shared_ptr<const Source>> external(const std::string& name);
  void save(const onnx::ModelDef& model, Constants& constants, const SessionOptions& options) const;

  FileOpener open_;
  std::shared_ptr<const Source> model_;
  std::map<std::filesystem::path, std::shared_ptr<const Source>> external_;
  std::map<std::string, Tensor> replacements_;
  std::vector<std::string> required_;
  bool is_saved_ = false;
};

}  // namespace sanderling
