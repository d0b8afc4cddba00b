#pragma once

#include "providers/cuda/gpu.h"
#include "runtime/rooms.h"
#include "sanderling/info.h"

namespace sanderling::cuda {

/// One buffer for a region's temporaries and its kernels' scratch.
class Arena {
 public:
  Arena(const Region& region, std::span<const Batch> batches, Gpu& gpu, Statistics& statistics);
  ~Arena() { release(); }

  /// As Rooms::fit. Growth moves everything.
  bool fit(std::span<const std::span<const Dim>> scratch_bytes);

  Address storage(int index) const { return at(rooms_.block_of_storage(index)); }
  Address scratch(int batch, int index) const { return at(rooms_.block_of_scratch(batch, index)); }

 private:
  Address at(size_t block) const { return gpu_.address_of(*buffer_) + offsets_[block]; }
  void release();

  Rooms rooms_;
  Gpu& gpu_;
  Statistics& statistics_;
  std::vector<uint64_t> offsets_;
  std::shared_ptr<Buffer> buffer_;
};

}  // namespace sanderling::cuda
