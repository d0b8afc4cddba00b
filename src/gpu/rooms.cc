#include "gpu/rooms.h"

#include <algorithm>

namespace sanderling::gpu {

bool Rooms::fit(std::span<const std::span<const Dim>> scratch_bytes) {
  std::map<Key, Room> grown;
  const auto need = [&](Key key, size_t bytes, bool fixed) {
    const auto room = rooms_.find(key);
    if (room != rooms_.end() && bytes <= room->second.bytes) return;
    grown[key].bytes =
        fixed ? bytes : std::max<size_t>(bytes, std::min(with_headroom(bytes), limit_));
  };
  for (int i = 0; i < std::ssize(region_.storages); ++i) {
    const Storage& storage = region_.storages[i];
    if (storage.external) continue;
    need({kStorage, i}, storage.bytes(),
         std::ranges::all_of(storage.type.shape, &Dim::is_constant));
  }
  for (int bundle = 0; bundle < std::ssize(scratch_bytes); ++bundle) {
    for (int i = 0; i < std::ssize(scratch_bytes[bundle]); ++i) {
      const Dim bytes = scratch_bytes[bundle][i];
      need({bundle, i}, bytes.value(), bytes.is_constant());
    }
  }
  if (grown.empty()) return false;
  grown.insert(rooms_.begin(), rooms_.end());
  rooms_ = std::move(grown);
  size_t block = 0;
  for (auto& [key, room] : rooms_) room.block = block++;
  return true;
}

std::vector<Block> Rooms::blocks() const {
  std::vector<Block> blocks;
  for (const auto& [key, room] : rooms_) {
    const auto [bundle, index] = key;
    Block block{room.bytes, bundle, bundle};
    if (bundle == kStorage) {
      block.first_step = bundle_with(bundles_, region_.steps[region_.storages[index].first_step]);
      block.last_step = bundle_with(bundles_, region_.steps[region_.storages[index].last_step]);
    }
    blocks.push_back(block);
  }
  return blocks;
}

}  // namespace sanderling::gpu
