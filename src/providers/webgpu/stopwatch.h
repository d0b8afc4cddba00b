#pragma once

#include "providers/webgpu/gpu.h"

namespace sanderling::webgpu {

/// Times commands on a channel of its own.
class Stopwatch {
 public:
  explicit Stopwatch(Gpu& gpu) : gpu_(gpu) {}

  Channel& channel() { return *channel_; }
  /// Waits for the compiler.
  Task<std::vector<std::shared_ptr<const Pipeline>>> compile(
      std::span<const Shader> shaders, const std::function<Task<>()>& meanwhile = nothing);
  /// What they take one after another, in microseconds. They are repeated for about a slice of
  /// time, going by what is `expected` of them.
  Task<double> time(std::span<const Command> commands, double expected);

  /// Long enough for a browser's coarse clock, and short enough for a run that comes meanwhile.
  static constexpr double kSliceUs = 1500;

 private:
  static Task<> nothing() { co_return; }

  Gpu& gpu_;
  Counters nobodys_;
  const std::unique_ptr<Channel> channel_ = gpu_.open_channel(nobodys_);
};

/// By the host's clock, which counts the trip to the GPU too.
Task<Interval> time_on_host(Channel& channel, std::span<const Command> commands);

}  // namespace sanderling::webgpu
