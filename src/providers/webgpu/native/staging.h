// Buffers that the host can map, through which all bytes travel to and from the GPU. They are kept
// from run to run: making one costs more than filling it.
#pragma once

#include <mutex>

#include "providers/webgpu/native/objects.h"

namespace sanderling::webgpu {

class StagingBuffer : public NativeBuffer {
 public:
  static constexpr size_t kBytes = 4 << 20;

  /// `mode` is WGPUMapMode_Read or WGPUMapMode_Write.
  StagingBuffer(WGPUDevice device, WGPUMapMode mode);

  /// Asks for the buffer once the work submitted so far is done. Polling the device answers.
  void map();
  bool waiting() const { return *state_ == State::Waiting; }
  /// Throws unless the answer has come and was yes.
  std::byte* bytes() const;
  void unmap();

  /// Takes up to `wanted` bytes of the room that is left, and returns their range.
  BufferRange take(size_t wanted);
  bool full() const { return used == size; }
  size_t used = 0;
  const Channel* last_channel = nullptr;

 private:
  enum class State { Unmapped, Waiting, Mapped };

  WGPUMapMode mode_;
  std::shared_ptr<std::atomic<State>> state_ = std::make_shared<std::atomic<State>>();
};

/// The idle staging buffers of one direction, for all of a device's channels.
class StagingPool {
 public:
  /// One that is not waiting, or null. A steady channel gets the same ones in the same order, so
  /// that its work can be encoded ahead of time.
  std::unique_ptr<StagingBuffer> take(const Channel* channel);
  /// It may still be waiting to be mapped.
  void give_back(std::unique_ptr<StagingBuffer> buffer);
  /// How many that this channel gave back are still waiting.
  size_t count_waiting(const Channel* channel);

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<StagingBuffer>> idle_;
};

}  // namespace sanderling::webgpu
