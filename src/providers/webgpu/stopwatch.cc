#include "providers/webgpu/stopwatch.h"

#include <chrono>

namespace sanderling::webgpu {

Task<std::vector<std::shared_ptr<const Pipeline>>> Stopwatch::compile(
    std::span<const Shader> shaders, const std::function<Task<>()>& meanwhile) {
  const auto pipelines = co_await channel_->create_pipelines(shaders, meanwhile);
  co_await channel_->await_pipelines(pipelines);
  co_return pipelines;
}

Task<double> Stopwatch::time(std::span<const Command> commands, double expected) {
  constexpr double kMostRepeats = 256;
  const int repeats = static_cast<int>(std::clamp(kSliceUs / expected, 1.0, kMostRepeats));
  std::vector<Command> all;
  for (int i = 0; i < repeats; ++i) all.insert(all.end(), commands.begin(), commands.end());
  Interval interval{};
  if (gpu_.capabilities.timestamps) {
    interval = (co_await channel_->time(all, all.size()))[0];
  } else {
    interval = co_await time_on_host(*channel_, all);
  }
  // A coarse clock may see nothing at all.
  co_return std::max(interval.end_us - interval.start_us, 1.0) / repeats;
}

Task<Interval> time_on_host(Channel& channel, std::span<const Command> commands) {
  using namespace std::chrono;
  const auto now = [] {
    return duration<double, std::micro>(steady_clock::now().time_since_epoch()).count();
  };
  const double start = now();
  co_await channel.finish(commands, {});
  co_return Interval{start, now()};
}

}  // namespace sanderling::webgpu
