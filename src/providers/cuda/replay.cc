#include "providers/cuda/replay.h"

#include "base/recent.h"
#include "providers/cuda/constants.h"
#include "providers/cuda/dialect.h"

namespace sanderling::cuda {

constexpr size_t kMostRecordings = 16;
constexpr Driver::LaunchAttribute kMayStartEarly = {cu::kStartsEarly, {1}};

void Script::enqueue(std::span<const Line> some, GpuQueue& queue, Stream stream) const {
  const bool overlaps = overlaps_kernels(queue.gpu.architecture());
  for (const Line& line : some) {
    const std::span arguments = std::span(addresses).subspan(line.first_address, line.addresses);
    if (line.routine) {
      line.routine->enqueue(arguments, stream, queue);
      continue;
    }
    const Driver::LaunchConfig config{.groups = {line.groups, 1, 1},
                                      .threads = {line.threads, 1, 1},
                                      .stream = stream,
                                      .attributes = &kMayStartEarly,
                                      .attribute_count = overlaps ? 1U : 0U};
    const void* parameter = arguments.data();
    driver().launch(&config, line.function.get(), &parameter, nullptr);
  }
}

size_t Replay::run(const Script& script, GpuQueue& queue) {
  const auto enqueue = [&](Stream stream) { script.enqueue(script.lines, queue, stream); };
  const bool known = script.lines.size() > 1 && bring_forward(recent_, [&](const Recording& old) {
                       return old.script == script;
                     });
  if (!known) {
    enqueue(queue.gpu.stream());
    if (script.lines.size() > 1) recent_.push_front({script, nullptr});
    if (recent_.size() > kMostRecordings) recent_.pop_back();
    return script.lines.size();
  }
  Owned& graph = recent_.front().graph;
  try {
    if (!graph) graph = queue.capture(enqueue);
  } catch (const Error&) {
    // Another library's wait for the whole device spoils a capture. Any other failure comes again.
    enqueue(queue.gpu.stream());
    return script.lines.size();
  }
  driver().launch_graph(graph.get(), queue.gpu.stream());
  return 1;
}

}  // namespace sanderling::cuda
