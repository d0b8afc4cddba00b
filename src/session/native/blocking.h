// What a native session adds to its core: seats for threads, a memory limit, tensors on any device,
// and a life after a fork or after its device.
#pragma once

#include "base/fork.h"
#include "base/native/budget.h"
#include "session/core.h"
#include "session/native/seats.h"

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

  /// The result lasts as long as the session, even if that moves on.
  const DeviceInfo& device() const { return *device_; }

  /// Waits until no other call is going, and keeps them waiting.
  void exclusively(const std::function<void()>& work);
  /// Takes the inputs from wherever they are, and leaves the outputs where the options say.
  std::vector<AnyValue> run(const Feeds& inputs, const RunOptions& options, const ModelInfo& model,
                            const Run& run);
  std::vector<StepInfo> steps();
  Statistics statistics() const { return core().statistics(); }

 protected:
  /// Gives another core with the model loaded, for a child whose parent forked during a call. A
  /// session that has state cannot: a fork waits for its calls, and they take turns.
  std::function<std::unique_ptr<SessionCore>()> reload;

 private:
  /// What a forked child cannot take over, as its threads are gone.
  struct Threads {
    Threads(Blocking& session, int seat_count);

    const uint32_t forks = fork_count();  // those before it was made
    /// Calls that have begun to change the core. A child that finds any has it half changed.
    std::atomic<int> working = 0;
    Seats seats;
  };

  Threads& threads();
  void take_over_from_parent(Threads& threads);
  void work_in_seat(Threads& threads, const std::function<void()>& work);
  void start(std::optional<size_t> moves_from, const std::function<Task<>()>& load = {});
  /// For the holder of all seats, as in survival.h.
  void survive(const Error& failure, Feeds& inputs, const std::function<void()>& attempt);
  /// Nothing if the session can read them all where they are.
  std::optional<Feeds> within_reach(const Feeds& inputs) const;
  void run_in_seat(const std::function<void(const Feeds&)>& run, const Feeds& inputs,
                   const RunOptions& options);

  int seat_count_ = 1;
  std::atomic<Threads*> threads_;  // owned
  /// What a child has yet to do with the core that it has inherited.
  enum class Inheritance : uint8_t { Settled, Whole, HalfChanged };
  std::atomic<Inheritance> inheritance_ = Inheritance::Settled;
  std::atomic<int> latest_seat_ = 0;
  std::atomic<SessionCore*> core_;  // owned
  std::shared_ptr<Budget> budget_;
  std::vector<ProviderChoice> providers_;
  /// All that it has been on, and the present one.
  std::list<DeviceInfo> devices_;
  std::atomic<const DeviceInfo*> device_ = &devices_.emplace_back();
  /// These two change only while all seats are held.
  std::shared_ptr<DeviceMemory> memory_;
  int moves_ = 0;
  uint64_t id_ = 0;  // among the live sessions, once it is open
};

/// Reads the bytes in place and holds `owner`; copies them if there is no owner.
std::shared_ptr<const Source> source_in_memory(std::span<const std::byte> bytes,
                                               std::shared_ptr<const void> owner = nullptr);

/// Throws if one is a sequence or an empty optional.
std::vector<Tensor> as_tensors(std::vector<AnyValue> outputs);

}  // namespace sanderling
