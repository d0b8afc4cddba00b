// A session whose calls can wait. The public Session blocks on it; a browser would await it.
#pragma once

#include "onnx/load.h"
#include "runtime/engine.h"
#include "session/providers.h"

namespace sanderling {

class SessionCore {
 public:
  explicit SessionCore(SessionOptions options);
  SessionCore(const SessionCore&) = delete;

  /// Reads the model, and starts the providers.
  Task<> open(std::shared_ptr<const Source> source, std::optional<std::filesystem::path> file);
  /// Compiles now if the model fixes the shapes of its inputs.
  Task<> prepare();
  /// Returns each output that was asked for: on the CPU, unless it has an entry in
  /// `options.output_devices`, and then where it was computed.
  Task<std::vector<AnyValue>> run(const std::map<std::string, AnyValue>& inputs,
                                  const RunOptions& options);

  const ModelInfo& model() const { return info_; }
  const Provider& primary() const { return providers_.primary(); }
  const Statistics& statistics() const { return statistics_; }
  std::vector<StepInfo> steps() const { return engine_->steps(); }

 private:
  bool is_set(const char* config_key) const;
  std::vector<Register> registers_for(const std::map<std::string, AnyValue>& inputs) const;
  void report_progress(uint64_t done);

  SessionOptions options_;
  Statistics statistics_;
  Constants constants_;
  ProviderContext context_;
  std::unique_ptr<FrontEnd> model_;
  ModelInfo info_;
  Providers providers_;
  std::unique_ptr<Engine> engine_;
  uint64_t loaded_bytes_ = 0;
};

}  // namespace sanderling
