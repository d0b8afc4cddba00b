#pragma once

#include "providers/webgpu/queue.h"
#include "runtime/memory_plan.h"

namespace sanderling::webgpu {

/// The buffers for a region's temporaries and its kernels' scratch. Blocks share only whole
/// buffers, since a dispatch may not read and write the same one.
class Workspace {
 public:
  explicit Workspace(GpuQueue& queue) : queue_(queue) {}
  ~Workspace() { release(); }

  /// Replaces them all.
  void allocate(std::vector<Block> blocks);
  const GpuBuffer* buffer_of(size_t block) const { return of_blocks_[block]; }
  /// Keeps the present buffers alive.
  std::shared_ptr<const void> owner() const { return buffers_; }

 private:
  void release();

  GpuQueue& queue_;
  std::vector<const GpuBuffer*> of_blocks_;
  std::shared_ptr<std::vector<std::shared_ptr<GpuBuffer>>> buffers_;
};

}  // namespace sanderling::webgpu
