// One GPU as all of its sessions share it: its tensors and its pipelines.
#pragma once

#include "base/device.h"
#include "gpu/code_cache.h"
#include "gpu/tunings.h"
#include "providers/webgpu/buffer_pool.h"

namespace sanderling::webgpu {

class GpuMemory : public DeviceMemory {
 public:
  GpuMemory(std::unique_ptr<Gpu> gpu, int adapter);

  Device device() const override { return {DeviceKind::WebGpu, adapter_}; }
  bool is_lost() const override { return gpu_->lost(); }
  using DeviceMemory::open_queue;
  std::unique_ptr<Queue> open_queue(Counters& counters) override;

  /// A tensor's buffer on the first bytes of one of the GPU's.
  std::shared_ptr<Buffer> wrap(std::shared_ptr<GpuBuffer> on_gpu, size_t bytes);
  /// Whether the GPU's buffer goes to the pool when such a one is released. At first it does not.
  static void set_pooled(Buffer& buffer, bool pooled);
  /// Throws unless the buffer is from wrap().
  const std::shared_ptr<GpuBuffer>& buffer_of(const Buffer& buffer) const;

  Gpu& gpu() { return *gpu_; }
  BufferPool& pool() { return pool_; }
  gpu::CodeCache<std::shared_ptr<const Pipeline>>& pipelines() { return pipelines_; }

  gpu::Tunings tunings;
  /// To tell when it is idle: how often its queues have sent work, and how many wait for theirs.
  std::atomic<uint64_t> activity = 0;
  std::atomic<int> waiters = 0;

 private:
  std::unique_ptr<Gpu> gpu_;
  int adapter_;
  BufferPool pool_;
  gpu::CodeCache<std::shared_ptr<const Pipeline>> pipelines_;
};

}  // namespace sanderling::webgpu
