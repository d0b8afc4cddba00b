#include "providers/webgpu/buffer_pool.h"

#include <algorithm>
#include <bit>

namespace sanderling::webgpu {
namespace {

constexpr size_t kMostIdleBytes = 512 << 20;
constexpr size_t kMostIdleBuffers = 512;
/// What a cache has outgrown is never asked for again.
constexpr uint64_t kMostIdleFinishes = 64;

size_t round_up(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

/// Four buckets for each power of two.
size_t bucket_of(size_t bytes) {
  return round_up(bytes, std::max<size_t>(std::bit_floor(bytes) / 4, 256));
}

}  // namespace

size_t padded_size(size_t bytes) { return round_up(std::max<size_t>(bytes, 1), 32); }

void BufferPool::set_mode(CacheMode mode) {
  const std::scoped_lock lock(mutex_);
  if (mode_.exchange(mode) != mode) trim(0, 0);
}

size_t BufferPool::size_for(size_t bytes) const {
  const size_t size = padded_size(bytes);
  if (mode_ != CacheMode::Bucket) return size;
  return std::max(size, std::min<size_t>(bucket_of(size), gpu_.capabilities.buffer_bytes));
}

std::shared_ptr<GpuBuffer> BufferPool::take(size_t size, const void* queue) {
  const std::scoped_lock lock(mutex_);
  // The oldest match: a steady caller then meets the same buffers in the same places, and their
  // bind groups are ready. For the same reason a queue's own come before those of others.
  const auto rank = [&](const Idle& idle) {
    return std::pair(idle.buffer->last_user != queue, idle.buffer->id);
  };
  auto best = idle_.end();
  for (auto idle = idle_.begin(); idle != idle_.end(); ++idle) {
    if (idle->buffer->size != size) continue;
    if (idle->buffer.use_count() > 1 && idle->buffer->last_user != queue) continue;
    if (best == idle_.end() || rank(*idle) < rank(*best)) best = idle;
  }
  if (best == idle_.end() || mode_ == CacheMode::LazyRelease) return nullptr;
  std::shared_ptr<GpuBuffer> buffer = std::move(best->buffer);
  idle_.erase(best);
  idle_bytes_ -= size;
  return buffer;
}

void BufferPool::give_back(std::shared_ptr<GpuBuffer> buffer) {
  const std::scoped_lock lock(mutex_);
  if (mode_ == CacheMode::Disabled) return;
  idle_bytes_ += buffer->size;
  idle_.push_back({std::move(buffer), finishes_});
  trim(kMostIdleBytes, kMostIdleBuffers);
}

void BufferPool::on_finished() {
  const std::scoped_lock lock(mutex_);
  if (mode_ == CacheMode::LazyRelease) trim(0, 0);
  ++finishes_;
  while (!idle_.empty() && finishes_ - idle_.front().since > kMostIdleFinishes) {
    trim(idle_bytes_, idle_.size() - 1);
  }
}

void BufferPool::clear() {
  const std::scoped_lock lock(mutex_);
  trim(0, 0);
}

std::shared_ptr<GpuBuffer> BufferPool::create(size_t bytes, Access access, Channel& channel) {
  if (bytes > static_cast<size_t>(gpu_.capabilities.buffer_bytes)) {
    fail(ErrorCode::Unsupported, "a tensor of {} bytes is past this WebGPU device's limit of {}",
         bytes, gpu_.capabilities.buffer_bytes);
  }
  try {
    return channel.create_buffer(padded_size(bytes), access);
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (error.code() != ErrorCode::OutOfMemory || idle_.empty()) throw;
    trim(0, 0);
  }
  return channel.create_buffer(padded_size(bytes), access);
}

void BufferPool::trim(size_t bytes, size_t count) {
  while (idle_bytes_ > bytes || idle_.size() > count) {
    idle_bytes_ -= idle_.front().buffer->size;
    idle_.pop_front();
  }
}

}  // namespace sanderling::webgpu
