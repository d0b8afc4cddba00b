#include "providers/webgpu/native/staging.h"

#include <algorithm>
#include <tuple>

namespace sanderling::webgpu {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kMostIdle = 12;

WGPUBufferUsage usage_for(WGPUMapMode mode) {
  return mode == WGPUMapMode_Read ? WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst
                                  : WGPUBufferUsage_MapWrite | WGPUBufferUsage_CopySrc;
}

}  // namespace

StagingBuffer::StagingBuffer(WGPUDevice device, WGPUMapMode mode)
    : NativeBuffer(device, kBytes, usage_for(mode)), mode_(mode) {}

void StagingBuffer::map() {
  using Answer = Parcel<std::atomic<State>>;
  const auto answer = [](WGPUMapAsyncStatus status, WGPUStringView, void* sent, void*) {
    *Answer::open(sent) = status == WGPUMapAsyncStatus_Success ? State::Mapped : State::Unmapped;
  };
  *state_ = State::Waiting;
  wgpuBufferMapAsync(handle.get(), mode_, 0, size,
                     {.mode = WGPUCallbackMode_AllowSpontaneous,
                      .callback = answer,
                      .userdata1 = Answer::send(state_)});
}

std::byte* StagingBuffer::bytes() const {
  const void* range = nullptr;
  if (*state_ == State::Mapped) {
    range = mode_ == WGPUMapMode_Read ? wgpuBufferGetConstMappedRange(handle.get(), 0, size)
                                      : wgpuBufferGetMappedRange(handle.get(), 0, size);
  }
  if (!range) {
    check_errors("map a buffer");
    fail(ErrorCode::DeviceFailure, "WebGPU could not map a buffer");
  }
  return static_cast<std::byte*>(const_cast<void*>(range));
}

void StagingBuffer::unmap() {
  if (*state_ != State::Unmapped) wgpuBufferUnmap(handle.get());
  *state_ = State::Unmapped;
  used = 0;
}

BufferRange StagingBuffer::take(size_t wanted) {
  const BufferRange range{this, used, std::min(wanted, size - used)};
  used += (range.size + kCacheLine - 1) / kCacheLine * kCacheLine;
  return range;
}

std::unique_ptr<StagingBuffer> StagingPool::take(const Channel* channel) {
  const std::lock_guard lock(mutex_);
  const auto best = std::ranges::min_element(idle_, {}, [&](const auto& buffer) {
    return std::tuple(buffer->waiting(), buffer->last_channel != channel, buffer->id);
  });
  if (best == idle_.end() || (*best)->waiting()) return nullptr;
  std::unique_ptr<StagingBuffer> buffer = std::move(*best);
  idle_.erase(best);
  buffer->last_channel = channel;
  return buffer;
}

void StagingPool::give_back(std::unique_ptr<StagingBuffer> buffer) {
  std::unique_ptr<StagingBuffer> surplus;  // destroyed outside the lock
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(buffer));
  if (idle_.size() <= kMostIdle) return;
  const auto newest = std::ranges::max_element(
      idle_, {}, [](const auto& idle) { return std::pair(!idle->waiting(), idle->id); });
  if ((*newest)->waiting()) return;
  surplus = std::move(*newest);
  idle_.erase(newest);
}

size_t StagingPool::count_waiting(const Channel* channel) {
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(idle_, [&](const auto& buffer) {
    return buffer->last_channel == channel && buffer->waiting();
  });
}

}  // namespace sanderling::webgpu
