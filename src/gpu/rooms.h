#pragma once

#include <map>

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
  /// Their steps are bundles.
  std::vector<Block> blocks() const;
  size_t block_of_storage(int index) const { return rooms_.at({kStorage, index}).block; }
  size_t block_of_scratch(int bundle, int index) const { return rooms_.at({bundle, index}).block; }
  void clear() { rooms_.clear(); }

 private:
  /// A bundle and one of its scratch buffers, or kStorage and a storage.
  using Key = std::pair<int, int>;
  static constexpr int kStorage = -1;
  struct Room {
    size_t bytes = 0, block = 0;
  };

  const Region& region_;
  std::span<const Bundle> bundles_;
  uint64_t limit_;
  std::map<Key, Room> rooms_;
};

}  // namespace sanderling::gpu
