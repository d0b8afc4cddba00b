#include "gpu/rooms.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace sanderling::gpu {

size_t Rooms::room_for(size_t bytes, bool is_fixed) const {
  return is_fixed ? bytes : std::max<size_t>(bytes, std::min(with_headroom(bytes), limit_));
}

void Rooms::expect(size_t bundle, std::span<const Dim> scratch_bytes) {
  rooms_.resize(1 + bundles_.size());
  std::vector<Room>& rooms = rooms_[bundle + 1];
  rooms.resize(std::max(rooms.size(), scratch_bytes.size()));
  for (size_t i = 0; i < scratch_bytes.size(); ++i) {
    const auto bytes = static_cast<uint64_t>(scratch_bytes[i].value());
    if (bytes <= rooms[i].bytes || bytes > limit_) continue;
    rooms[i].bytes = room_for(bytes, scratch_bytes[i].is_constant());
    has_grown_ = true;
  }
}

bool Rooms::fit(std::span<const std::span<const Dim>> scratch_bytes) {
  // Nothing grows before all is known, as a size may be refused.
  std::vector<std::pair<Room*, size_t>> grown;
  const auto need = [&](Room& room, size_t bytes, bool fixed) {
    if (bytes > room.bytes) grown.emplace_back(&room, room_for(bytes, fixed));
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
  if (!std::exchange(has_grown_, false) && grown.empty()) return false;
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
