#pragma once

#include "runtime/engine.h"
#include "runtime/schedule.h"

namespace sanderling {

/// One variant of a stage, compiled. It never changes, and all seats share it.
struct Plan {
  explicit Plan(Stage traced) : stage(std::move(traced)) {}
  Plan(const Plan&) = delete;

  Stage stage;
  /// The stage's writes that need no kernel, such as that of a loop's counter.
  std::vector<std::pair<Stage::Write, Value>> literals;
  Schedule schedule;
  std::vector<CompiledRegion> regions;  // for each part
  /// The registers that only steps on the device read, and only those on the CPU.
  std::vector<int> device_inputs, host_inputs;
};

/// Runs the passes, places the result and gives each region to its provider.
Task<std::shared_ptr<const Plan>> make_plan(Stage traced, const EngineOptions& options);

}  // namespace sanderling
