#pragma once

#include "gpu/queue.h"
#include "providers/cuda/gpu.h"

namespace sanderling::cuda {

/// Puts work on the GPU's stream at once, and waits by events of its own.
class GpuQueue : public gpu::KernelQueue {
 public:
  GpuQueue(Gpu& on, Counters& charged) : KernelQueue(on, charged), gpu(on) {}
  ~GpuQueue() override;

  std::shared_ptr<Buffer> allocate(size_t bytes) override { return gpu.allocate(bytes); }
  std::shared_ptr<Buffer> allocate_lasting(size_t bytes) override;
  void upload_at(std::span<const std::byte> from, const Buffer& to, size_t offset) override;
  void copy_rows(const Buffer& from, const Buffer& to, size_t rows, size_t row_bytes,
                 size_t pitch) override;
  void send() override { gpu.stagings.put(std::move(staging_)); }

  /// What `enqueue` puts on the stream that it is given, as a graph to launch any number of times.
  Owned capture(const std::function<void(Stream)>& enqueue);
  /// Runs the parts one after another as one graph, beside the work of other queues. Gives the
  /// microseconds that each took.
  std::vector<double> time(size_t parts, const std::function<void(size_t, Stream)>& enqueue);
  /// Waits for the work so far, and gives a stream for more that must not hold up other queues.
  Stream side_stream();
  /// A handle of cuDNN serves one thread at a time.
  Handle cudnn_handle();

  Gpu& gpu;

 private:
  Task<> wait(std::span<const Download> downloads) override;
  Staging& staging();
  Tools& tools();

  std::unique_ptr<Staging> staging_;  // from the first transfer until the work is sent
  std::unique_ptr<Tools> tools_;
};

}  // namespace sanderling::cuda
