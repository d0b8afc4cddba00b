// One model on a session's providers, with its inputs and outputs by name.
#pragma once

#include <unordered_map>

#include "runtime/engine.h"

namespace sanderling {

using Feeds = std::map<std::string, AnyValue>;

/// A front end may have inputs and outputs past those that its info lists. They are *state*, which
/// the session's user never sees and which stays where it was computed.
class Runner {
 public:
  Runner(std::unique_ptr<FrontEnd> model, const std::map<std::string, int64_t>& dimensions);

  const FrontEnd& model() const { return *model_; }
  const ModelInfo& info() const { return info_; }
  std::vector<StepInfo> steps() const { return engine_->steps(); }

  void start(const ProviderContext& context, const EngineOptions& options);
  /// Lets go of all that it has on its providers.
  void stop() { engine_.reset(); }
  void vacate() { engine_->vacate(); }

  /// Checks the inputs.
  std::vector<Register> registers_for(const Feeds& inputs, std::span<const Register> state) const;
  /// Compiles now if the model fixes the shapes of its inputs.
  Task<> prepare(std::span<const Register> state = {});
  /// Returns the outputs that were asked for, as SessionCore::run does, and then the state.
  Task<std::vector<AnyValue>> run(const Feeds& inputs, const RunOptions& options,
                                  const Checkpoint* checkpoint,
                                  std::span<const Register> state = {},
                                  const Landing* landing = nullptr);
  /// As Engine's, for an input.
  bool read_only_on_device(const std::string& name) const;

 private:
  size_t output_index(const std::string& name) const;

  std::unique_ptr<FrontEnd> model_;
  ModelInfo info_;
  std::unordered_map<std::string, size_t> output_indices_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace sanderling
