#include "runtime/rooms.h"

#include <algorithm>

namespace sanderling {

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
  for (int batch = 0; batch < std::ssize(scratch_bytes); ++batch) {
    for (int i = 0; i < std::ssize(scratch_bytes[batch]); ++i) {
      const Dim bytes = scratch_bytes[batch][i];
      need({batch, i}, bytes.value(), bytes.is_constant());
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
    const auto [batch, index] = key;
    Block block{room.bytes, batch, batch};
    if (batch == kStorage) {
      block.first_step = batch_with(batches_, region_.steps[region_.storages[index].first_step]);
      block.last_step = batch_with(batches_, region_.steps[region_.storages[index].last_step]);
    }
    blocks.push_back(block);
  }
  return blocks;
}

}  // namespace sanderling
