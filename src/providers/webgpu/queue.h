#pragma once

#include "gpu/queue.h"
#include "providers/webgpu/memory.h"
#include "providers/webgpu/pacer.h"
#include "runtime/provider.h"

namespace sanderling::webgpu {

/// Gathers commands, so that a run is one submission unless it is long.
class GpuQueue : public gpu::KernelQueue {
 public:
  GpuQueue(GpuMemory& on, Counters& charged)
      : KernelQueue(on, charged), device(on), channel_(on.gpu().open_channel(charged)) {}

  std::shared_ptr<Buffer> allocate(size_t bytes) override;
  std::shared_ptr<Buffer> allocate_lasting(size_t bytes) override;
  void upload_at(std::span<const std::byte> from, const Buffer& to, size_t offset) override;
  void copy_rows(const Buffer& from, const Buffer& to, size_t rows, size_t row_bytes,
                 size_t pitch) override;
  void keep(std::shared_ptr<const void> resource) override { kept_.push_back(std::move(resource)); }
  void send() override;

  std::shared_ptr<GpuBuffer> create_buffer(size_t bytes, Access access = Access::Write);
  void write(std::span<const std::byte> from, std::shared_ptr<const GpuBuffer> to,
             size_t offset = 0);
  /// For each tensor that the commands use. Until they are sent, no other queue gets its buffer.
  void use(const Buffer& buffer);
  void enqueue(std::vector<Command> commands);
  /// Whether they and those that are queued would take too long for one submission.
  bool is_too_long(std::span<const Command> commands, int budget_ms);
  /// As enqueue, but submits whatever fills the budget. If there is a checkpoint, it waits for each
  /// such slice and then calls that.
  Task<> enqueue_in_slices(std::vector<Command> commands, int budget_ms,
                           const Checkpoint* checkpoint);
  /// To call before a write, which would overtake the commands that are still queued here.
  void send_if_queued();
  /// Runs the commands by themselves, and times each.
  Task<std::vector<Interval>> time(std::span<const Command> commands);

  Channel& channel() { return *channel_; }

  GpuMemory& device;

 private:
  Task<> wait(std::span<const Download> downloads) override;
  std::vector<Command> take_commands();

  std::unique_ptr<Channel> channel_;
  std::vector<Command> commands_;
  Load queued_;
  Pacer pacer_;
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace sanderling::webgpu
