#include "gpu/rooms.h"

#include <algorithm>
#include <ranges>

namespace sanderling::gpu {

bool Rooms::fit(std::span<const std::span<const Dim>> scratch_bytes) {
  // Nothing grows before all is known, as a size may be refused.
  std::vector<std::pair<Room*, size_t>> grown;
  const auto need = [&](Room& room, size_t bytes, bool fixed) {
    if (bytes <= room.bytes) return;
    grown.emplace_back(
        &room, fixed ? bytes : std::max<size_t>(bytes, std::min(with_headroom(bytes), limit_)));
  };
  rooms_.resize(1 + bundles_.size());
  rooms_[kStorages].resize(region_.storages.size());
  for (size_t i = 0; i < region_.storages.size(); ++i) {
    const Storage& storage = region_.storages[i];
    if (storage.external) continue;
    need(rooms_[kStorages][i], storage.bytes(),
         std::ranges::all_of(storage.type.shape, &Dim::is_constant));
  }
  for (size_t bundle = 0; bundle < scratch_bytes.size(); ++bundle) {
    const std::span<const Dim> sizes = scratch_bytes[bundle];
    std::vector<Room>& rooms = rooms_[bundle + 1];
    rooms.resize(std::max(rooms.size(), sizes.size()));
    for (size_t i = 0; i < sizes.size(); ++i) {
      need(rooms[i], sizes[i].value(), sizes[i].is_constant());
    }
  }
  if (grown.empty()) return false;
  for (const auto& [room, bytes] : grown) room->bytes = bytes;
  size_t block = 0;
  for (Room& room : std::views::join(rooms_)) {
    if (room.bytes) room.block = block++;
  }
  return true;
}

std::vector<Block> Rooms::blocks() const {
  std::vector<Block> blocks;
  for (size_t i = 0; i < region_.storages.size(); ++i) {
    const Storage& storage = region_.storages[i];
    if (const std::optional<size_t>& bytes = rooms_[kStorages][i].bytes) {
      blocks.push_back({*bytes, bundle_with(bundles_, region_.steps[storage.first_step]),
                        bundle_with(bundles_, region_.steps[storage.last_step])});
    }
  }
  for (int bundle = 0; bundle < std::ssize(bundles_); ++bundle) {
    for (const Room& room : rooms_[bundle + 1]) {
      if (room.bytes) blocks.push_back({*room.bytes, bundle, bundle});
    }
  }
  return blocks;
}

}  // namespace sanderling::gpu
