#include "providers/webgpu/queue.h"

#include <algorithm>

#include "base/counted.h"
#include "providers/webgpu/stopwatch.h"

namespace sanderling::webgpu {

/// Past this many commands, the GPU should start on them.
constexpr size_t kMostQueued = 4096;

std::shared_ptr<GpuBuffer> GpuQueue::create_buffer(size_t bytes, Access access) {
  ++counters.buffers;
  return device.pool().create(bytes, access, *channel_);
}

std::shared_ptr<Buffer> GpuQueue::allocate(size_t bytes) {
  const size_t size = device.pool().size_for(bytes);
  std::shared_ptr<GpuBuffer> on_gpu = device.pool().take(size, this);
  if (!on_gpu) on_gpu = create_buffer(size);
  on_gpu->last_user = this;
  std::shared_ptr<Buffer> buffer = device.wrap(std::move(on_gpu), bytes);
  GpuMemory::set_pooled(*buffer, true);
  return buffer;
}

std::shared_ptr<Buffer> GpuQueue::allocate_lasting(size_t bytes) {
  return device.wrap(create_buffer(bytes), padded_size(bytes));
}

void GpuQueue::upload_at(std::span<const std::byte> from, const Buffer& to, size_t offset) {
  write(from, device.buffer_of(to), offset);
}

void GpuQueue::write(std::span<const std::byte> from, std::shared_ptr<const GpuBuffer> to,
                     size_t offset) {
  send_if_queued();
  to->last_user = this;
  channel_->write(from, std::move(to), offset);
}

void GpuQueue::copy_rows(const Buffer& from, const Buffer& to, size_t rows, size_t row_bytes,
                         size_t pitch) {
  send_if_queued();
  channel_->copy_rows(*device.buffer_of(from), *device.buffer_of(to), rows, row_bytes, pitch);
}

void GpuQueue::use(const Buffer& buffer) {
  const std::shared_ptr<GpuBuffer>& on_gpu = device.buffer_of(buffer);
  on_gpu->last_user = this;
  keep(on_gpu);
}

void GpuQueue::enqueue(std::vector<Command> commands) {
  queued_ += Load(commands);
  if (commands_.empty()) {
    commands_ = std::move(commands);
  } else {
    std::ranges::move(commands, std::back_inserter(commands_));
  }
  if (commands_.size() > kMostQueued) send();
}

bool GpuQueue::is_too_long(std::span<const Command> commands, int budget_ms) {
  if (budget_ms == 0) return false;
  Load all(commands);
  all += queued_;
  return !pacer_.fits(all, budget_ms) && !channel_->cuts_runs();
}

Task<> GpuQueue::enqueue_in_slices(std::vector<Command> commands, int budget_ms,
                                   const Checkpoint* checkpoint) {
  // What is kept stays so, since the later commands need it too.
  for (Command& command : commands) {
    if (!commands_.empty() && is_too_long({&command, 1}, budget_ms)) {
      const std::vector<Command> slice = take_commands();
      if (checkpoint) {
        co_await channel_->finish(slice, {});
        pacer_.on_finished(Pacer::Clock::now());
        co_await (*checkpoint)();
      } else {
        channel_->submit(slice);
      }
    }
    queued_ += Load({&command, 1});
    commands_.push_back(std::move(command));
  }
}

std::vector<Command> GpuQueue::take_commands() {
  ++device.activity;
  pacer_.on_submit(std::exchange(queued_, {}), Pacer::Clock::now());
  counters.passes += commands_.empty() ? 0 : 1;
  counters.dispatches += commands_.size();
  return std::exchange(commands_, {});
}

void GpuQueue::send_if_queued() {
  if (!commands_.empty()) send();
}

void GpuQueue::send() {
  const auto kept = std::exchange(kept_, {});
  channel_->submit(take_commands());
}

Task<> GpuQueue::wait(std::span<const Download> downloads) {
  const std::vector<Command> commands = take_commands();
  const auto kept = std::exchange(kept_, {});
  std::vector<Readback> reads;
  for (const auto& [from, to, foreign] : downloads)
    reads.push_back({device.buffer_of(*from).get(), to, foreign});
  const Counted waiting(device.waiters);
  co_await channel_->finish(commands, reads);
  pacer_.on_finished(Pacer::Clock::now());
  device.pool().on_finished();
}

Task<std::vector<Interval>> GpuQueue::time(std::span<const Command> commands) {
  counters.passes += commands.size();
  counters.dispatches += commands.size();
  if (device.gpu().capabilities.timestamps) co_return co_await channel_->time(commands, 1);
  std::vector<Interval> intervals;
  for (const Command& command : commands) {
    intervals.push_back(co_await time_on_host(*channel_, {&command, 1}));
  }
  co_return intervals;
}

}  // namespace sanderling::webgpu
