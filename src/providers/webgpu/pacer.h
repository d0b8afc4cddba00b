// Foresees how long commands will keep a GPU busy, from how long the latest ones did.
#pragma once

#include <chrono>

#include "providers/webgpu/gpu.h"

namespace sanderling::webgpu {

struct Load {
  Load() = default;
  explicit Load(std::span<const Command> commands) : dispatches(commands.size()) {
    for (const Command& command : commands) groups += uint64_t{command.x} * command.y;
  }
  void operator+=(const Load& more) {
    dispatches += more.dispatches;
    groups += more.groups;
  }

  uint64_t dispatches = 0, groups = 0;
};

class Pacer {
 public:
  using Clock = std::chrono::steady_clock;

  /// Dispatches differ in their sizes, and workgroups in their work, so it must fit by both counts.
  bool fits(const Load& load, int budget_ms) const {
    constexpr uint64_t kMostUnmeasured = 16;
    if (measured_.dispatches == 0) return load.dispatches <= kMostUnmeasured;
    const auto within = [&](uint64_t count, uint64_t measured) {
      return static_cast<double>(count) * measured_ms_ <= static_cast<double>(measured) * budget_ms;
    };
    return within(load.dispatches, measured_.dispatches) && within(load.groups, measured_.groups);
  }

  void on_submit(const Load& load, Clock::time_point now) {
    if (in_flight_.dispatches == 0) start_ = now;
    in_flight_ += load;
  }

  /// The time includes transfers and the host's own work, so it errs on the safe side.
  void on_finished(Clock::time_point now) {
    if (in_flight_.dispatches == 0) return;
    measured_ = std::exchange(in_flight_, {});
    measured_ms_ = std::chrono::duration<double, std::milli>(now - start_).count();
  }

 private:
  Load in_flight_, measured_;
  Clock::time_point start_;
  double measured_ms_ = 0;
};

}  // namespace sanderling::webgpu
