// Kernels that are set up to be timed apart from any run. They read the session's own weights, and
// in place of its other tensors have buffers that hold zeros or what an earlier trial left.
#pragma once

#include <cmath>

#include "gpu/weights.h"
#include "providers/webgpu/memory.h"
#include "providers/webgpu/stopwatch.h"
#include "providers/webgpu/target.h"

namespace sanderling::webgpu {

struct Trial {
  /// One dispatch.
  struct Part {
    Shader shader;
    std::vector<std::shared_ptr<GpuBuffer>> buffers;
    int64_t groups;
    std::shared_ptr<const Pipeline> pipeline;
  };

  bool is_like(const Trial& other) const;
  /// Puts its pipelines where sessions will find them.
  void share_code(GpuMemory& device) const;

  Leaning leaning;
  std::vector<Part> parts;
  std::vector<Command> commands;
  double us = INFINITY;
};

/// What the trials of one race share.
class Props {
 public:
  Props(GpuMemory& device, Stopwatch& stopwatch) : device_(device), stopwatch_(stopwatch) {}

  /// Adds the kernel's dispatches to the trial. Returns false if they need a weight in a packing
  /// that the session does not hold, or too much memory.
  bool add(Trial& trial, const Kernel& kernel, const Region& region, const Weights& weights);
  /// Gives them their commands.
  Task<> compile(std::span<Trial> trials);

 private:
  /// For each resource of a kernel.
  using Taken = std::vector<std::pair<Resource, std::shared_ptr<GpuBuffer>>>;
  /// Null if there is no room for it.
  std::shared_ptr<GpuBuffer> stand_in_for(const Resource& resource, size_t bytes, Taken& taken);

  GpuMemory& device_;
  Stopwatch& stopwatch_;
  std::vector<std::shared_ptr<GpuBuffer>> stand_ins_;
  size_t bytes_ = 0;
};

}  // namespace sanderling::webgpu
