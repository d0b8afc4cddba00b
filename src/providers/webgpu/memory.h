// One GPU as all of its sessions share it: its tensors, its pipelines and its queue of work.
#pragma once

#include <functional>
#include <unordered_map>

#include "base/buffer.h"
#include "gpu/faults.h"
#include "providers/webgpu/buffer_pool.h"

namespace sanderling::webgpu {

class GpuMemory : public DeviceMemory, public std::enable_shared_from_this<GpuMemory> {
 public:
  using OnCompile = std::function<void(size_t shader)>;

  GpuMemory(std::unique_ptr<Gpu> gpu, int adapter);

  Device device() const override { return {DeviceKind::WebGpu, adapter_}; }
  std::shared_ptr<Buffer> allocate(size_t bytes) override;
  void upload(std::span<const std::byte> from, const Buffer& to) override;
  void copy_rows(const Buffer& from, const Buffer& to, size_t rows, size_t row_bytes,
                 size_t pitch) override;
  Task<> finish(std::span<const Download> downloads) override;

  /// The first bytes of a buffer that is someone else's, and never joins the pool.
  std::shared_ptr<Buffer> borrow(std::shared_ptr<GpuBuffer> on_gpu, size_t bytes);
  /// Throws unless the buffer is from allocate() or borrow().
  const std::shared_ptr<GpuBuffer>& buffer_of(const Buffer& buffer) const;
  void write(std::span<const std::byte> from, std::shared_ptr<const GpuBuffer> to);
  /// One for each shader. Those that are new are compiled together, and `on_compile` is told the
  /// position of each.
  Task<std::vector<std::shared_ptr<const Pipeline>>> pipelines(
      std::span<const Shader* const> shaders, const Meanwhile& meanwhile,
      const OnCompile& on_compile = {});

  /// Queues a command, or what the queued commands need until they are submitted.
  void enqueue(Command command) { queued_.push_back(std::move(command)); }
  void keep(std::shared_ptr<const void> resource) { kept_.push_back(std::move(resource)); }
  /// Submits what is queued.
  void flush();
  /// Flushes if so much is queued that the GPU should start on it.
  void flush_if_long();

  /// Two words, which a kernel sets to a Fault's number and to the index at fault.
  const std::shared_ptr<GpuBuffer>& fault_buffer();
  /// Makes the next finish() look for this fault.
  void watch(const std::shared_ptr<const gpu::Fault>& fault) { watched_.add(fault); }

  /// Adds the GPU's counts to a session's, now and up to the next finish().
  void charge(Statistics* statistics);
  /// For a session that is closing: submits what may still need its weights, stops charging it,
  /// and frees the pool's idle buffers.
  void leave(const Statistics* statistics) noexcept;

  Gpu& gpu() { return *gpu_; }
  BufferPool& pool() { return pool_; }

 private:
  std::unique_ptr<Gpu> gpu_;
  int adapter_;
  BufferPool pool_;
  std::unordered_map<std::string, std::shared_ptr<const Pipeline>> pipelines_;  // by their code

  std::vector<Command> queued_;
  std::vector<std::shared_ptr<const void>> kept_;
  std::shared_ptr<GpuBuffer> fault_buffer_;
  gpu::Watchlist watched_;
  Statistics* charged_ = nullptr;
};

}  // namespace sanderling::webgpu
