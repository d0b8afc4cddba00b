#pragma once

#include "providers/cuda/gpu.h"
#include "runtime/memory_plan.h"
#include "sanderling/info.h"

namespace sanderling::cuda {

/// One buffer for a region's temporaries and its kernels' scratch.
class Arena {
 public:
  Arena(Gpu& gpu, Statistics& statistics) : gpu_(gpu), statistics_(statistics) {}
  ~Arena() { release(); }

  /// Replaces it, which moves every block.
  void allocate(const std::vector<Block>& blocks);
  Address address_of(size_t block) const { return gpu_.address_of(*buffer_) + offsets_[block]; }

 private:
  void release();

  Gpu& gpu_;
  Statistics& statistics_;
  std::vector<uint64_t> offsets_;
  std::shared_ptr<Buffer> buffer_;
};

}  // namespace sanderling::cuda
