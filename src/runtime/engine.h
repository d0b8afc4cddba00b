// Runs a front end's model on providers: compiles stages as they are reached, and replays them.
#pragma once

#include "graph/stage.h"
#include "runtime/provider.h"

namespace sanderling {

struct EngineOptions {
  Provider* primary = nullptr;
  Provider* cpu = nullptr;  // may be the primary
  bool optimize = true;
  bool cpu_fallback = true;
  bool compute_in_f32 = false;
  /// While the workspaces take less than this, a seat keeps any number of variants bound.
  uint64_t warm_bytes = 256 << 20;
};

/// Asked about each output that is to be read back from the device. It may give a foreign Buffer of
/// the tensor's size for that.
using Landing = std::function<std::shared_ptr<Buffer>(size_t output, const Tensor& tensor)>;

struct RunRequest {
  /// As FrontEnd::registers, with the inputs filled in: on the host or the primary's device.
  std::vector<Register> registers;
  /// For each of the model's outputs, whether to leave it where it was computed.
  std::vector<bool> stays_on_device;
  const Checkpoint* checkpoint = nullptr;
  std::vector<KernelTime>* profile = nullptr;
  /// Empty, or for each output the tensor in which the caller will store it, if there is one. A run
  /// may overwrite these, and leave an output in its own.
  std::vector<Tensor> targets;
  /// Off, a run that has nothing to read back only submits its work.
  bool waits = true;
  const Landing* landing = nullptr;
};

/// Each seat (base/seat.h) may have one run going.
class Engine {
 public:
  Engine(const FrontEnd& model, const ProviderContext& context, EngineOptions options);
  ~Engine();

  /// Compiles and binds the first stage for inputs that have their shapes but no elements. Does
  /// nothing if that takes elements.
  Task<> prepare(std::vector<Register> registers);
  /// Returns the model's outputs.
  Task<std::vector<AnyValue>> run(RunRequest request);
  /// Those of the current seat's latest run.
  std::vector<StepInfo> steps() const;
  /// Whether that run needed this register's elements on the device, and nowhere else.
  bool read_only_on_device(int index) const;
  /// Frees what the current seat has bound.
  void vacate();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sanderling
