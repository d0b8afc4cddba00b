// A plan as one seat runs it: its regions' executables, and the buffers that pass between them.
#pragma once

#include "runtime/host_pool.h"
#include "runtime/plan.h"

namespace sanderling {

/// What lasts for one run of a model, through all its stages.
struct RunState {
  std::vector<Register> registers;
  std::vector<Tensor> strings;  // what string elements may still point into
  const Checkpoint* checkpoint = nullptr;
  std::vector<KernelTime>* profile = nullptr;
  Queue* queue = nullptr;  // the primary provider's
  double clock_us = 0;     // where the next profiled kernel starts
  /// For each of the model's outputs, the caller's tensor that is to hold it, if there is one.
  std::vector<Tensor> targets;
};

/// Where an output of a plan goes next.
enum class Destination : uint8_t {
  Stage,
  /// To the caller, on the host. If it is on a device, that may be in a buffer of the plan's own,
  /// which must be read back before the next run.
  Host,
  /// To the caller, wherever it is.
  Caller,
};

class BoundPlan {
 public:
  BoundPlan(std::shared_ptr<const Plan> compiled, Counters& statistics, HostPool& pool);
  BoundPlan(const BoundPlan&) = delete;
  ~BoundPlan();

  /// As Executable::build.
  Task<bool> build();
  /// Makes the plan fit the present values of its graph's symbols.
  Task<> bind();
  /// Returns the outputs of its stage's graph, each where it was computed.
  Task<std::vector<Tensor>> run(RunState& state, std::span<const Destination> destinations);

  void describe_steps(int stage, std::vector<StepInfo>& steps) const;

  const std::shared_ptr<const Plan> plan;
  /// The seat's last run that reached it, counted from one.
  uint64_t latest_run = 0;
  /// The first result that its stage's call last computed.
  std::string call_result;

 private:
  /// A storage on the host and on the device.
  struct Buffers {
    std::shared_ptr<Buffer> host, device;
    std::shared_ptr<Buffer> prefix;  // of a cache that has room to grow
    std::shared_ptr<Buffer>& on(bool is_device) { return is_device ? device : host; }
  };

  Task<> run_part(size_t index, RunState& state, std::vector<Buffers>& present,
                  const std::vector<bool>& leaves_plan);
  Task<> fetch_inputs(RunState& state) const;
  void gather_caches(const RunState& state, std::span<const Destination> of_storages,
                     std::vector<Buffers>& present);
  bool is_carried(const CacheGroup::Cache& cache) const;
  void gather_leaves(RunState& state, std::vector<Buffers>& present) const;
  const std::shared_ptr<Buffer>& own_buffer(int storage, Queue* queue);

  const Stage& stage_ = plan->stage;
  const Schedule& schedule_ = plan->schedule;
  Graph& graph_ = *stage_.graph;
  Counters& statistics_;
  HostPool& pool_;
  std::shared_ptr<DeviceMemory> memory_;
  std::vector<std::unique_ptr<Executable>> executables_;
  std::vector<Buffers> own_;
  std::vector<size_t> bytes_;  // of each storage, as bound
  uint64_t own_bytes_ = 0;
  uint64_t bound_epoch_ = 0;
};

}  // namespace sanderling
