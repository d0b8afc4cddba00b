#pragma once

#include <optional>
#include <vector>

#include "gpu/bundles.h"
#include "runtime/memory_plan.h"

namespace sanderling::gpu {

/// The room that a GPU's region needs for its temporaries and its kernels' scratch. It only grows.
class Rooms {
 public:
  /// Room is not reserved past `limit` bytes.
  Rooms(const Region& region, std::span<const Bundle> bundles, uint64_t limit)
      : region_(region), bundles_(bundles), limit_(limit) {}

  /// Makes room for the present sizes, given the bytes of each bundle's scratch buffers. Returns
  /// whether any grew, which renumbers the blocks.
  bool fit(std::span<const std::span<const Dim>> scratch_bytes);
  /// Makes room for one bundle's scratch, which the next fit() reports.
  void expect(size_t bundle, std::span<const Dim> scratch_bytes);
  /// Their steps are bundles.
  std::vector<Block> blocks() const;
  size_t block_of_storage(int index) const { return rooms_[kStorages][index].block; }
  size_t block_of_scratch(int bundle, int index) const { return rooms_[bundle + 1][index].block; }
  void clear() { rooms_.clear(); }

 private:
  static constexpr int kStorages = 0;
  struct Room {
    std::optional<size_t> bytes;  // none for an external storage
    size_t block = 0;
  };

  size_t room_for(size_t bytes, bool is_fixed) const;

  const Region& region_;
  std::span<const Bundle> bundles_;
  uint64_t limit_;
  std::vector<std::vector<Room>> rooms_;  // the storages', and then each bundle's scratch
  bool has_grown_ = false;
};

}  // namespace sanderling::gpu
