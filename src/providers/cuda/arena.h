#pragma once

#include "providers/cuda/queue.h"
#include "runtime/memory_plan.h"

namespace sanderling::cuda {

/// One buffer for a region's temporaries and its kernels' scratch.
class Arena {
 public:
  explicit Arena(GpuQueue& queue) : queue_(queue) {}
  ~Arena() { release(); }

  /// Replaces it, which moves every block.
  void allocate(const std::vector<Block>& blocks);
  Address address_of(size_t block) const {
    return queue_.gpu.address_of(*buffer_) + offsets_[block];
  }

 private:
  void release();

  GpuQueue& queue_;
  std::vector<uint64_t> offsets_;
  std::shared_ptr<Buffer> buffer_;
};

}  // namespace sanderling::cuda
