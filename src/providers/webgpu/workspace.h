#pragma once

#include <map>

#include "providers/webgpu/kernel.h"
#include "providers/webgpu/memory.h"

namespace sanderling::webgpu {

/// The buffers for a region's temporaries and its kernels' scratch. They only grow.
class Workspace {
 public:
  Workspace(const Region& region, std::span<const Batch> batches, GpuMemory& memory,
            Statistics& statistics)
      : region_(region), batches_(batches), memory_(memory), statistics_(statistics) {}
  ~Workspace() { release(); }

  /// Makes room for the present sizes, given each batch's kernel or null. Returns whether that took
  /// new buffers.
  bool fit(std::span<const Kernel* const> kernels);

  const GpuBuffer* storage(int index) const { return rooms_.at({kStorage, index}).buffer; }
  const GpuBuffer* scratch(int batch, int index) const { return rooms_.at({batch, index}).buffer; }
  /// Keeps the present buffers alive.
  std::shared_ptr<const void> owner() const { return buffers_; }

 private:
  /// A batch and one of its scratch buffers, or kStorage and a storage.
  using Key = std::pair<int, int>;
  static constexpr int kStorage = -1;

  struct Room {
    size_t bytes = 0;
    const GpuBuffer* buffer = nullptr;
  };

  void allocate(std::map<Key, Room> rooms);
  void release();

  const Region& region_;
  std::span<const Batch> batches_;
  GpuMemory& memory_;
  Statistics& statistics_;
  std::map<Key, Room> rooms_;
  std::shared_ptr<std::vector<std::shared_ptr<GpuBuffer>>> buffers_;
};

}  // namespace sanderling::webgpu
