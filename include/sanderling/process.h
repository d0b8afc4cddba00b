// What concerns all the sessions of a process. Any thread may call these at any time.
#pragma once

#include <optional>

#include "sanderling/info.h"
#include "sanderling/options.h"

namespace sanderling {

struct LiveSession {
  /// Counts up in the order of creation.
  uint64_t id = 0;
  /// The model's path, or its graph's name if it came as bytes.
  std::string model;
  DeviceInfo device;
  /// As its latest call left them.
  Statistics statistics;
};

/// The sessions that exist now. It does not wait for those that are running.
std::vector<LiveSession> live_sessions();

/// Takes the place of every session's own level, at once. Nothing gives each its own again.
void set_log_level(std::optional<LogLevel> level);

/// Seeds the random operators that name no seed, in the sessions that have yet to run.
void set_seed(uint64_t seed);

/// Waits for all work on a CUDA device, that of other libraries' streams included. Only we queue
/// work on the other devices, and in order, so there it does nothing.
void synchronize(Device device);

}  // namespace sanderling
