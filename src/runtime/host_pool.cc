#include "runtime/host_pool.h"

#include <algorithm>
#include <array>
#include <deque>

#include "base/fork.h"
#include "runtime/memory_plan.h"

namespace sanderling {
namespace {

/// The system's allocator recycles smaller blocks by itself.
constexpr size_t kSmallestPooled = size_t{32} << 10;
constexpr size_t kMaxShelvedBytes = size_t{128} << 20;

/// One allocation where others take four, which a loop over small tensors notices. The memory limit
/// does not count it: only a sequence can hold any number of them, and that pays for its slots.
struct TinyBuffer : Buffer {
  static constexpr size_t kMaxBytes = 128, kAlignment = 64;

  explicit TinyBuffer(size_t bytes) {
    size = bytes;
    host = room.data() + -reinterpret_cast<uintptr_t>(room.data()) % kAlignment;
  }
  std::array<std::byte, kMaxBytes + kAlignment> room;
};

}  // namespace

struct HostPool::Shelf {
  ForkSafe<std::mutex> mutex;
  std::deque<std::shared_ptr<Buffer>> blocks;  // the oldest first
  size_t bytes = 0;

  std::shared_ptr<Buffer> take(size_t size) {
    const std::lock_guard lock(mutex);
    const auto found = std::ranges::find(blocks, size, &Buffer::size);
    if (found == blocks.end()) return allocate_host(size);
    std::shared_ptr<Buffer> block = std::move(*found);
    blocks.erase(found);
    bytes -= size;
    return block;
  }

  void put(std::shared_ptr<Buffer> block) {
    const std::lock_guard lock(mutex);
    bytes += block->size;
    blocks.push_back(std::move(block));
    for (; bytes > kMaxShelvedBytes; blocks.pop_front()) bytes -= blocks.front()->size;
  }
};

HostPool::HostPool() : shelf_(std::make_shared<Shelf>()) {}

std::shared_ptr<Buffer> HostPool::allocate(size_t bytes) {
  if (bytes <= TinyBuffer::kMaxBytes) return std::make_shared<TinyBuffer>(bytes);
  if (bytes < kSmallestPooled) return allocate_host(bytes);
  const std::shared_ptr<Buffer> block = shelf_->take(with_headroom(bytes));
  return {block.get(), [block, shelf = std::weak_ptr(shelf_)](Buffer*) {
            if (const auto alive = shelf.lock()) alive->put(block);
          }};
}

Tensor HostPool::tensor(DType type, std::vector<int64_t> shape) {
  std::shared_ptr<Buffer> buffer = allocate(byte_count(type, shape));
  return TensorAccess::make(type, std::move(shape), std::move(buffer));
}

}  // namespace sanderling
