// A session whose calls can wait. The public Session blocks on it, and a browser awaits it.
#pragma once

#include <unordered_map>

#include "onnx/load.h"
#include "runtime/engine.h"

namespace sanderling {

class SessionCore {
 public:
  /// The front reads `options.providers`.
  explicit SessionCore(SessionOptions options);
  SessionCore(const SessionCore&) = delete;

  /// Reads and checks the model.
  Task<> load(std::shared_ptr<const Source> source, FileOpener open_external);
  /// Whether to look for a GPU when the caller names no provider.
  bool wants_gpu() const;
  /// Puts the accelerator, which may be null, before the CPU. Drops what earlier providers held.
  void start(std::unique_ptr<Provider> accelerator);
  /// Compiles now if the model fixes the shapes of its inputs.
  Task<> prepare();
  /// Inputs are on the CPU or the primary's device. Returns each output that was asked for: on the
  /// CPU, unless it has an entry in `options.output_devices`, and then where it was computed. The
  /// front heeds `options.cancel`, in its checkpoint.
  Task<std::vector<AnyValue>> run(const std::map<std::string, AnyValue>& inputs,
                                  const RunOptions& options, const Checkpoint* checkpoint);

  const ModelInfo& model() const { return info_; }
  const ProviderContext& context() const { return context_; }
  bool allows_cpu_fallback() const { return cpu_fallback_; }
  Provider& primary() const { return accelerator_ ? *accelerator_ : *cpu_; }
  const Statistics& statistics() const { return statistics_; }
  std::vector<StepInfo> steps() const { return engine_->steps(); }

 private:
  size_t output_index(const std::string& name) const;
  bool is_set(const char* config_key) const;
  std::vector<Register> registers_for(const std::map<std::string, AnyValue>& inputs) const;
  void report_progress(uint64_t done);

  SessionOptions options_;
  bool cpu_fallback_, compute_in_f32_;
  Statistics statistics_;
  Constants constants_;
  ProviderContext context_;
  std::unique_ptr<FrontEnd> model_;
  ModelInfo info_;
  std::unordered_map<std::string, size_t> output_indices_;
  std::unique_ptr<Provider> cpu_, accelerator_;
  std::unique_ptr<Engine> engine_;
  uint64_t loaded_bytes_ = 0;
};

}  // namespace sanderling
