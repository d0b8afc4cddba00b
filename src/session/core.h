// A session whose calls can wait. The public Session blocks on it, and a browser awaits it.
#pragma once

#include <list>
#include <mutex>

#include "onnx/load.h"
#include "session/adapters.h"
#include "session/choice.h"
#include "session/runner.h"

namespace sanderling {

class SessionCore {
 public:
  /// The front reads `options.providers` and `options.memory_limit`.
  explicit SessionCore(SessionOptions options);
  SessionCore(const SessionCore&) = delete;
  virtual ~SessionCore() = default;

  /// Reads and checks the model, with the extra outputs of the session's options.
  Task<> load(std::shared_ptr<const Source> source, onnx::LoadOptions how);
  Demand demand(std::optional<size_t> moves_from = {}) const {
    return {model(), cpu_fallback_, trains(), moves_from, runners_.front().model().table_bytes()};
  }
  /// Puts the accelerator, which may be null, before the CPU. Drops what earlier providers held.
  void start(std::unique_ptr<Provider> accelerator);
  /// Compiles now if the model fixes the shapes of its inputs.
  virtual Task<> prepare();
  /// Inputs are on the CPU or the primary's device. Returns each output that was asked for: on the
  /// CPU, unless it has an entry in `options.output_devices`, and then where it was computed. The
  /// front heeds `options.cancel`, in its checkpoint. Each seat may have one run going.
  virtual Task<std::vector<AnyValue>> run(const Feeds& inputs, const RunOptions& options,
                                          const Checkpoint* checkpoint, const Landing* landing);
  /// Whether the current seat's latest run needed this input on the device alone. If so, a front
  /// may as well put it there itself.
  bool read_only_on_device(const std::string& input) const {
    return runners_.front().read_only_on_device(input);
  }

  const ModelInfo& model() const { return runners_.front().info(); }
  const ProviderContext& context() const { return context_; }
  /// Whether the front should have the CPU take denormal floats for zero.
  bool flushes_denormals() const { return flush_denormals_ && cpu_ && !accelerator_; }
  const std::map<std::string, std::string>& config() const { return options_.config; }
  Provider& primary() const { return accelerator_ ? *accelerator_ : *cpu_; }
  Statistics statistics() const { return statistics_.now(); }
  /// Those of the current seat's latest run.
  std::vector<StepInfo> steps() const { return runners_.front().steps(); }
  /// Frees all that is kept for the current seat.
  void vacate();
  virtual bool trains() const { return false; }

  /// Of its provider, in the list that it chose from. The front sets it.
  size_t place = 0;
  /// Off, a failure never moves it to another provider.
  std::atomic<bool> may_move = true;

 protected:
  /// Before `start`. The first is the session's model; the others share its providers and weights.
  Runner& add(std::unique_ptr<FrontEnd> model);
  void report_progress(uint64_t done);

 private:
  bool is_set(const char* config_key) const;

  SessionOptions options_;
  bool cpu_fallback_, compute_in_f32_, flush_denormals_;
  /// The caller's callbacks are never called on two threads at once.
  std::recursive_mutex calling_back_;
  Counters statistics_;
  Constants constants_;
  ProviderContext context_;
  std::unique_ptr<Provider> cpu_, accelerator_;
  std::list<Runner> runners_;
  Adapters adapters_{statistics_};
  std::atomic<uint64_t> loaded_bytes_ = 0;
};

}  // namespace sanderling
