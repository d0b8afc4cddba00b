#pragma once

#include "providers/webgpu/kernel.h"
#include "providers/webgpu/memory.h"
#include "runtime/rooms.h"

namespace sanderling::webgpu {

/// The buffers for a region's temporaries and its kernels' scratch. They only grow.
class Workspace {
 public:
  Workspace(const Region& region, std::span<const Batch> batches, GpuMemory& memory,
            Statistics& statistics)
      : rooms_(region, batches, memory.gpu().capabilities.buffer_bytes),
        memory_(memory),
        statistics_(statistics) {}
  ~Workspace() { release(); }

  /// Makes room for the present sizes, given each batch's kernel or null. Returns whether that took
  /// new buffers.
  bool fit(std::span<const Kernel* const> kernels);

  const GpuBuffer* storage(int index) const { return of_blocks_[rooms_.block_of_storage(index)]; }
  const GpuBuffer* scratch(int batch, int index) const {
    return of_blocks_[rooms_.block_of_scratch(batch, index)];
  }
  /// Keeps the present buffers alive.
  std::shared_ptr<const void> owner() const { return buffers_; }

 private:
  void allocate();
  void release();

  Rooms rooms_;
  GpuMemory& memory_;
  Statistics& statistics_;
  std::vector<const GpuBuffer*> of_blocks_;
  std::shared_ptr<std::vector<std::shared_ptr<GpuBuffer>>> buffers_;
};

}  // namespace sanderling::webgpu
