#include "providers/webgpu/native/staging.h"

#include <algorithm>
#include <cstring>

namespace sanderling::webgpu {
namespace {

constexpr size_t kCacheLine = 64;
constexpr int kCopyThreads = 8;
constexpr size_t kPieceBytes = 32 << 10;
constexpr size_t kBytesWorthThreads = 256 << 10;

WGPUBufferUsage usage_for(WGPUMapMode mode) {
  return mode == WGPUMapMode_Read ? WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst
                                  : WGPUBufferUsage_MapWrite | WGPUBufferUsage_CopySrc;
}

}  // namespace

StagingBuffer::StagingBuffer(WGPUDevice device, WGPUMapMode mode)
    : NativeBuffer(device, kBytes, usage_for(mode)), mode_(mode) {}

void StagingBuffer::map() {
  using Shared = std::shared_ptr<std::atomic<State>>;
  const auto answer = [](WGPUMapAsyncStatus status, WGPUStringView, void* shared, void*) {
    const std::unique_ptr<Shared> state(static_cast<Shared*>(shared));
    **state = status == WGPUMapAsyncStatus_Success ? State::Mapped : State::Unmapped;
  };
  *state_ = State::Waiting;
  wgpuBufferMapAsync(handle.get(), mode_, 0, size,
                     {.mode = WGPUCallbackMode_AllowSpontaneous,
                      .callback = answer,
                      .userdata1 = new Shared(state_)});
}

std::byte* StagingBuffer::bytes() const {
  const void* range = nullptr;
  const auto ask = [&] {
    range = mode_ == WGPUMapMode_Read ? wgpuBufferGetConstMappedRange(handle.get(), 0, size)
                                      : wgpuBufferGetMappedRange(handle.get(), 0, size);
  };
  if (*state_ != State::Mapped || !survives(ask) || !range) {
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

Copier::Copier() : threads_(std::min(available_cores(), kCopyThreads)) {}

void Copier::add(std::byte* to, const std::byte* from, size_t count) {
  for (size_t done = 0; done < count; done += kPieceBytes) {
    pieces_.push_back({to + done, from + done, std::min(kPieceBytes, count - done)});
  }
  bytes_ += count;
}

void Copier::run() {
  const std::vector<Piece> pieces = std::exchange(pieces_, {});
  const auto copy = [&](int64_t i, int) {
    std::memcpy(pieces[i].to, pieces[i].from, pieces[i].count);
  };
  if (std::exchange(bytes_, 0) >= kBytesWorthThreads) return threads_.run(std::ssize(pieces), copy);
  for (int64_t i = 0; i < std::ssize(pieces); ++i) copy(i, 0);
}

}  // namespace sanderling::webgpu
