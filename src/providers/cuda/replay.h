// A launch costs the host some microseconds, which is more than many kernels take. So work that
// comes a second time is captured as a CUDA graph, and from then on is one launch.
#pragma once

#include <list>

#include "providers/cuda/queue.h"
#include "providers/cuda/routines.h"

namespace sanderling::cuda {

/// All that one run of a region does. Sizes that change often are in uniforms, and so not here.
struct Script {
  struct Line {
    Owned function;
    std::shared_ptr<const Routine> routine;  // if there is no function
    unsigned groups = 0, threads = 0;
    size_t first_address = 0, addresses = 0;
    bool operator==(const Line&) const = default;
  };

  void enqueue(std::span<const Line> some, GpuQueue& queue, Stream stream) const;
  bool operator==(const Script&) const = default;

  std::vector<Address> addresses;
  std::vector<Line> lines;
};

class Replay {
 public:
  /// Queues the script on the GPU's stream. Returns how many launches that took.
  size_t run(const Script& script, GpuQueue& queue);

 private:
  struct Recording {
    Script script;
    Owned graph;
  };
  std::list<Recording> recent_;
};

}  // namespace sanderling::cuda
