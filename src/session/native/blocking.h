// What a native session adds to its core: turns for threads, a memory limit, tensors on any device,
// and a life after a fork.
#pragma once

#include "base/fork.h"
#include "base/native/budget.h"
#include "session/core.h"

namespace sanderling {

class Blocking {
 public:
  using Run = std::function<Task<std::vector<AnyValue>>(const Feeds&, const Checkpoint*)>;

  explicit Blocking(std::unique_ptr<SessionCore> core, uint64_t memory_limit);
  Blocking(const Blocking&) = delete;
  ~Blocking();

  /// Loads the model, starts a provider and prepares. `path` is empty for a model in memory.
  void open(const std::function<Task<>()>& load, const std::vector<ProviderChoice>& providers,
            const std::string& path);
  /// For what does not change once it is open, and for the work that these functions are given.
  SessionCore& core() const { return *core_.load(); }

  void exclusively(const std::function<void()>& work);
  /// Takes the inputs from wherever they are, and leaves the outputs where the options say.
  std::vector<AnyValue> run(const Feeds& inputs, const RunOptions& options, const ModelInfo& model,
                            const Run& run);
  std::vector<StepInfo> steps();
  Statistics statistics();

 protected:
  /// Gives another core with the model loaded, for a child whose parent forked during a call. A
  /// session that has state cannot, and a fork waits for its calls.
  std::function<std::unique_ptr<SessionCore>()> reload;

 private:
  std::unique_lock<std::recursive_mutex> hold_device() const;
  void renew_turn();
  void replace_core();

  std::mutex turn_;
  std::atomic<uint32_t> turn_forks_ = fork_count();  // those before `turn_` was made
  /// Set during a turn. So whoever finds it set is in a child, and has a core that is half changed.
  std::atomic<bool> in_use_ = false;
  std::atomic<SessionCore*> core_;  // owned
  std::shared_ptr<Budget> budget_;
  std::shared_ptr<DeviceMemory> memory_;
  uint64_t id_ = 0;  // among the live sessions, once it is open
};

/// Reads the bytes in place and holds `owner`; copies them if there is no owner.
std::shared_ptr<const Source> source_in_memory(std::span<const std::byte> bytes,
                                               std::shared_ptr<const void> owner = nullptr);

/// Throws if one is a sequence or an empty optional.
std::vector<Tensor> as_tensors(std::vector<AnyValue> outputs);

}  // namespace sanderling
