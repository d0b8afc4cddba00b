// Keeps the buffers of released tensors for the next ones.
#pragma once

#include <deque>
#include <mutex>

#include "providers/webgpu/gpu.h"

namespace sanderling::webgpu {

/// ONNX Runtime's storageBufferCacheMode.
enum class CacheMode {
  Disabled,     // a released buffer is freed
  LazyRelease,  // it is freed when the GPU next finishes its work
  Simple,       // it is kept for a request of the same size
  Bucket,       // the same, with sizes rounded up so that near ones match
};

/// Every buffer ends on a whole group of four elements, which kernels read and write as one.
size_t padded_size(size_t bytes);

/// Any thread may use it.
class BufferPool {
 public:
  explicit BufferPool(Gpu& gpu) : gpu_(gpu) {}

  void set_mode(CacheMode mode);
  /// The size of the buffer for a tensor of so many bytes.
  size_t size_for(size_t bytes) const;
  /// Null if none of that size is idle, but for those on which another queue has unsent work.
  std::shared_ptr<GpuBuffer> take(size_t size, const void* queue);
  void give_back(std::shared_ptr<GpuBuffer> buffer);
  void on_finished();
  /// Frees the idle buffers.
  void clear();
  /// A buffer that is not pooled. If memory has run out, frees the idle ones and tries again.
  std::shared_ptr<GpuBuffer> create(size_t bytes, Access access, Channel& channel);

 private:
  void trim(size_t bytes, size_t count);

  Gpu& gpu_;
  std::mutex mutex_;
  std::atomic<CacheMode> mode_ = CacheMode::Bucket;
  struct Idle {
    std::shared_ptr<GpuBuffer> buffer;
    uint64_t since;
  };
  std::deque<Idle> idle_;  // the oldest first
  uint64_t finishes_ = 0;
  size_t idle_bytes_ = 0;
};

}  // namespace sanderling::webgpu
