// Each channel fills staging buffers and encodes commands by itself. Only the submit is shared.
#include "providers/webgpu/native/channel.h"

#include <algorithm>
#include <future>
#include <numeric>

#include "base/native/budget.h"
#include "providers/webgpu/native/encoder.h"

namespace sanderling::webgpu {
namespace {

/// More wait for one to come back. So a session that is loading puts little ahead of one that runs.
constexpr size_t kUploadsInFlight = 8;
/// A query set holds 4096 timestamps.
constexpr size_t kTimedAtOnce = 2048;

/// The longest start first, so that none is left to run alone at the end.
std::vector<std::shared_ptr<const Pipeline>> compile(NativeGpu& gpu,
                                                     std::span<const Shader> shaders) {
  // A driver's compiler keeps about 13 MB for each thread.
  constexpr int kMostThreads = 12;
  std::vector<size_t> order(shaders.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) { return shaders[i].code.size(); });
  std::vector<std::shared_ptr<const Pipeline>> pipelines(shaders.size());
  std::atomic<size_t> started = 0;
  ThreadPool threads(std::min({available_cores(), kMostThreads, static_cast<int>(shaders.size())}));
  threads.run(std::ssize(shaders), [&](int64_t, int) {
    const size_t i = order[started++];
    pipelines[i] = std::make_shared<NativePipeline>(gpu.device(), gpu.name(), shaders[i]);
  });
  return pipelines;
}

class NativeChannel : public Channel {
 public:
  NativeChannel(NativeGpu& gpu, Counters& counters)
      : gpu_(gpu), counters_(counters), encoder_(gpu.device()) {}

  std::shared_ptr<GpuBuffer> create_buffer(size_t bytes, Access access) override {
    gpu_.check_not_lost();
    std::shared_ptr<void> charge = charge_device_memory(bytes);
    const WGPUBufferUsage usage = access == Access::Uniform
                                      ? WGPUBufferUsage_Uniform
                                      : WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc;
    auto buffer =
        std::make_shared<NativeBuffer>(gpu_.device(), bytes, usage | WGPUBufferUsage_CopyDst);
    buffer->charge = std::move(charge);
    return buffer;
  }

  Task<std::vector<std::shared_ptr<const Pipeline>>> create_pipelines(
      std::span<const Shader> shaders, const std::function<Task<>()>& meanwhile) override {
    gpu_.check_not_lost();
    auto compiled = std::async(std::launch::async, compile, std::ref(gpu_), shaders);
    co_await meanwhile();
    co_return compiled.get();
  }

  std::shared_ptr<const BindGroup> create_bind_group(std::shared_ptr<const Pipeline> pipeline,
                                                     std::span<const BufferRange> ranges) override {
    gpu_.check_not_lost();
    return std::make_shared<NativeBindGroup>(gpu_.device(), std::move(pipeline), ranges);
  }

  void write(std::span<const std::byte> from, std::shared_ptr<const GpuBuffer> to,
             size_t offset) override {
    gpu_.check_not_lost();
    for (size_t done = 0; done < from.size();) {
      // The GPU fetches a full buffer while the next is filled.
      if (filling_ && filling_->full()) submit({});
      if (!filling_) filling_ = upload_buffer();
      const BufferRange range = filling_->take(from.size() - done);
      gpu_.copier.copy({filling_->bytes() + range.offset, from.data() + done, range.size});
      uploads_.push_back({range, to.get(), offset + done});
      upload_targets_.push_back(to);
      done += range.size;
    }
  }

  void copy_rows(const GpuBuffer& from, const GpuBuffer& to, size_t rows, size_t row_bytes,
                 size_t pitch) override {
    std::vector<Copy> copies;
    for (size_t row = 0; row < rows && row_bytes > 0; ++row) {
      copies.push_back({{&from, row * pitch, row_bytes}, &to, row * row_bytes});
    }
    send({}, copies);
  }

  void submit(std::span<const Command> commands) override {
    if (!uploads_.empty() || !commands.empty()) send(commands, {});
  }

  Task<> finish(std::span<const Command> commands, std::span<const Readback> reads) override {
    gpu_.check_not_lost();
    std::vector<std::unique_ptr<StagingBuffer>> buffers;
    std::vector<Copy> downloads;
    std::vector<Copier::Piece> pieces;
    for (const auto& [from, to, foreign] : reads) {
      for (size_t done = 0; done < to.size(); done += downloads.back().from.size) {
        if (buffers.empty() || buffers.back()->full()) buffers.push_back(download_buffer());
        const BufferRange range = buffers.back()->take(to.size() - done);
        downloads.push_back({{from, done, range.size}, range.buffer, range.offset});
        pieces.push_back({to.data() + done, nullptr, range.size});
      }
    }
    if (!uploads_.empty() || !commands.empty() || !buffers.empty()) send(commands, downloads);
    for (const auto& buffer : buffers) buffer->map();
    if (buffers.empty()) {
      gpu_.wait_for_work();
    } else {
      gpu_.wait_until([&] { return std::ranges::none_of(buffers, &StagingBuffer::waiting); });
      ++counters_.readbacks;
    }
    check_errors("run commands");

    for (size_t i = 0; i < pieces.size(); ++i) {
      const auto& staging = static_cast<const StagingBuffer&>(*downloads[i].to);
      pieces[i].from = staging.bytes() + downloads[i].offset;
    }
    gpu_.copier.copy(pieces);
    for (auto& buffer : buffers) gpu_.download_buffers.give_back(std::move(buffer));
    co_return;
  }

  Task<std::vector<Interval>> time(std::span<const Command> commands, size_t per_pass) override {
    gpu_.check_not_lost();
    submit({});
    const size_t passes = commands.size() / per_pass;
    std::vector<uint64_t> ticks(2 * passes);
    const NativeBuffer resolved(gpu_.device(), 2 * kTimedAtOnce * sizeof(uint64_t),
                                WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
    for (size_t first = 0; first < passes; first += kTimedAtOnce) {
      const size_t count = std::min(kTimedAtOnce, passes - first);
      enqueue(encoder_.encode_timed(commands.subspan(first * per_pass, count * per_pass), per_pass,
                                    resolved));
      const Readback read{&resolved,
                          std::as_writable_bytes(std::span(ticks).subspan(2 * first, 2 * count))};
      co_await finish({}, {&read, 1});
    }

    const double tick_us = timestamp_nanoseconds(gpu_.queue()) / 1000.0;
    const auto since_start = [&](size_t i) {
      return static_cast<double>(static_cast<int64_t>(ticks[i] - ticks[0])) * tick_us;
    };
    std::vector<Interval> intervals;
    for (size_t i = 0; i < ticks.size(); i += 2) {
      intervals.push_back({since_start(i), since_start(i + 1)});
    }
    co_return intervals;
  }

 private:
  std::unique_ptr<StagingBuffer> new_buffer(WGPUMapMode mode) {
    ++counters_.buffers;
    auto buffer = std::make_unique<StagingBuffer>(gpu_.device(), mode);
    buffer->last_channel = this;
    return buffer;
  }

  /// Mapped.
  std::unique_ptr<StagingBuffer> upload_buffer() {
    StagingPool& pool = gpu_.upload_buffers;
    std::unique_ptr<StagingBuffer> buffer = pool.take(this);
    if (buffer) return buffer;
    gpu_.wait_until([&] {
      buffer = pool.take(this);
      return buffer || pool.count_waiting(this) < kUploadsInFlight;
    });
    if (buffer) return buffer;
    buffer = new_buffer(WGPUMapMode_Write);
    buffer->map();
    gpu_.wait_until([&] { return !buffer->waiting(); });
    return buffer;
  }

  /// Not mapped.
  std::unique_ptr<StagingBuffer> download_buffer() {
    std::unique_ptr<StagingBuffer> buffer = gpu_.download_buffers.take(this);
    if (!buffer) return new_buffer(WGPUMapMode_Read);
    buffer->unmap();
    return buffer;
  }

  /// Submits the pending uploads, then the commands, then the downloads.
  void send(std::span<const Command> commands, std::span<const Copy> downloads) {
    gpu_.check_not_lost();
    OwnedCommands encoded = encoder_.encode({uploads_, commands, downloads});
    if (filling_) filling_->unmap();
    enqueue(std::move(encoded));
    if (filling_) filling_->map();

    std::unique_ptr<StagingBuffer> filled = std::move(filling_);
    const std::vector<Copy> sent = std::exchange(uploads_, {});
    const auto targets = std::exchange(upload_targets_, {});
    encoder_.prepare_repeat({sent, commands, downloads});
    if (filled) gpu_.upload_buffers.give_back(std::move(filled));
  }

  void enqueue(OwnedCommands commands) {
    gpu_.submit(std::move(commands));
    ++counters_.submits;
  }

  NativeGpu& gpu_;
  Counters& counters_;
  Encoder encoder_;

  std::unique_ptr<StagingBuffer> filling_;
  std::vector<Copy> uploads_;  // out of `filling_`, and not yet submitted
  std::vector<std::shared_ptr<const GpuBuffer>> upload_targets_;
};

}  // namespace

std::unique_ptr<Channel> make_channel(NativeGpu& gpu, Counters& counters) {
  return std::make_unique<NativeChannel>(gpu, counters);
}

}  // namespace sanderling::webgpu
