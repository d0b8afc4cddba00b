#include "providers/webgpu/workspace.h"

#include <algorithm>

#include "runtime/memory_plan.h"

namespace sanderling::webgpu {

bool Workspace::fit(std::span<const Kernel* const> kernels) {
  const auto limit = static_cast<size_t>(memory_.gpu().capabilities.buffer_bytes);
  std::map<Key, Room> grown;
  const auto need = [&](Key key, size_t bytes, bool fixed) {
    const auto room = rooms_.find(key);
    if (room != rooms_.end() && bytes <= room->second.bytes) return;
    grown[key].bytes =
        fixed ? bytes : std::max(bytes, std::min<size_t>(with_headroom(bytes), limit));
  };
  for (int i = 0; i < std::ssize(region_.storages); ++i) {
    const Storage& storage = region_.storages[i];
    if (storage.external) continue;
    need({kStorage, i}, storage.bytes(),
         std::ranges::all_of(storage.type.shape, &Dim::is_constant));
  }
  for (int batch = 0; batch < std::ssize(kernels); ++batch) {
    for (int i = 0; kernels[batch] && i < std::ssize(kernels[batch]->scratch_bytes); ++i) {
      const Dim bytes = kernels[batch]->scratch_bytes[i];
      need({batch, i}, bytes.value(), bytes.is_constant());
    }
  }
  if (grown.empty()) return false;
  grown.insert(rooms_.begin(), rooms_.end());
  allocate(std::move(grown));
  return true;
}

void Workspace::allocate(std::map<Key, Room> rooms) {
  std::vector<Block> blocks;
  for (const auto& [key, room] : rooms) {
    const auto [batch, index] = key;
    Block block{padded_size(room.bytes), batch, batch};
    if (batch == kStorage) {
      block.first_step = batch_with(batches_, region_.steps[region_.storages[index].first_step]);
      block.last_step = batch_with(batches_, region_.steps[region_.storages[index].last_step]);
    }
    blocks.push_back(block);
  }
  const SlotPlan plan = plan_slots(blocks);

  release();
  buffers_ = std::make_shared<std::vector<std::shared_ptr<GpuBuffer>>>();
  for (const size_t bytes : plan.slot_bytes) {
    buffers_->push_back(memory_.pool().create(bytes));
    statistics_.plan_bytes += buffers_->back()->size;
  }
  size_t block = 0;
  for (auto& [key, room] : rooms) room.buffer = (*buffers_)[plan.slots[block++]].get();
  rooms_ = std::move(rooms);
}

void Workspace::release() {
  rooms_.clear();
  if (!buffers_) return;
  for (const auto& buffer : *buffers_) statistics_.plan_bytes -= buffer->size;
  buffers_.reset();
}

}  // namespace sanderling::webgpu
