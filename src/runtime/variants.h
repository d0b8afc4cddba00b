// The plans of a model's stages, which all seats share.
#pragma once

#include <mutex>
#include <random>

#include "runtime/plan.h"

namespace sanderling {

/// So many variants of a stage are kept, whatever their size.
constexpr size_t kVariantsAlwaysKept = 12;

class Variants {
 public:
  using Plans = std::vector<std::shared_ptr<const Plan>>;

  Variants(const FrontEnd& model, ProviderContext context, EngineOptions options);

  /// Those of the stage at `entry`, the newest first.
  Plans published(int entry);
  /// Waits until no other seat is compiling, so that none compiles what another just has.
  Task<std::unique_lock<std::mutex>> turn_to_compile(const Checkpoint* checkpoint);
  /// With that turn. Traces the stage for what the registers hold, and publishes its plan. A
  /// register whose elements steer it is brought to the host. Null if that is only a placeholder.
  Task<std::shared_ptr<const Plan>> compile(int entry, std::vector<Register>& registers);
  void withdraw(int entry, const std::shared_ptr<const Plan>& plan);

 private:
  void publish(int entry, std::shared_ptr<const Plan> plan);

  const FrontEnd& model_;
  ProviderContext context_;
  EngineOptions options_;
  std::mutex compiling_;

  std::mutex mutex_;  // for what follows
  std::map<int, Plans> entries_;
  std::minstd_rand lots_;
};

}  // namespace sanderling
