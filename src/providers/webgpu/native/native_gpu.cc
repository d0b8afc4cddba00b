// The Gpu on webgpu.h.
#include <algorithm>
#include <chrono>
#include <future>
#include <tuple>

#include "base/native/budget.h"
#include "providers/webgpu/native/encoder.h"
#include "providers/webgpu/native/staging.h"

namespace sanderling::webgpu {
namespace {

/// In each direction. More uploads wait for one to come back; more downloads are not kept.
constexpr size_t kStagingBuffers = 8;
/// A query set holds 4096 timestamps.
constexpr size_t kTimedAtOnce = 2048;
/// Waking from a blocking wait costs too much for short work, and nothing worth saving after this.
constexpr auto kSpinTime = std::chrono::milliseconds(50);

class NativeGpu : public Gpu {
 public:
  NativeGpu(OwnedDevice device, LostFlag lost)
      : lost_(std::move(lost)),
        device_(std::move(device)),
        queue_(wgpuDeviceGetQueue(device_.get())),
        encoder_(device_.get()) {}

  ~NativeGpu() override {
    // Releasing a device polls it.
    if (lost()) std::ignore = device_.release();
  }

  std::shared_ptr<GpuBuffer> create_buffer(size_t bytes, Access access) override {
    check_not_lost();
    std::shared_ptr<void> charge = charge_device_memory(bytes);
    ++counts.buffers;
    const WGPUBufferUsage usage = access == Access::Uniform
                                      ? WGPUBufferUsage_Uniform
                                      : WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc;
    auto buffer =
        std::make_shared<NativeBuffer>(device_.get(), bytes, usage | WGPUBufferUsage_CopyDst);
    buffer->charge = std::move(charge);
    return buffer;
  }

  Task<std::vector<std::shared_ptr<const Pipeline>>> create_pipelines(
      std::span<const Shader* const> shaders, const Meanwhile& meanwhile) override {
    check_not_lost();
    counts.pipelines += shaders.size();
    if (shaders.empty()) co_return {};
    const auto compile = [this, shaders] {
      std::vector<std::shared_ptr<const Pipeline>> pipelines(shaders.size());
      ThreadPool threads(std::min(available_cores(), static_cast<int>(shaders.size())));
      threads.run(std::ssize(shaders), [&](int64_t i, int) {
        pipelines[i] = std::make_shared<NativePipeline>(device_.get(), *shaders[i]);
      });
      return pipelines;
    };
    auto compiled = std::async(std::launch::async, compile);
    co_await meanwhile();
    co_return compiled.get();
  }

  std::shared_ptr<const BindGroup> create_bind_group(std::shared_ptr<const Pipeline> pipeline,
                                                     std::span<const BufferRange> ranges) override {
    check_not_lost();
    ++counts.bind_groups;
    return std::make_shared<NativeBindGroup>(device_.get(), std::move(pipeline), ranges);
  }

  void write(std::span<const std::byte> from, std::shared_ptr<const GpuBuffer> to) override {
    check_not_lost();
    for (size_t done = 0; done < from.size();) {
      // The GPU fetches a full buffer while the next is filled.
      if (filling_ && filling_->full()) submit({});
      if (!filling_) filling_ = &free_upload_buffer();
      const BufferRange range = filling_->take(from.size() - done);
      copier_.add(filling_->bytes() + range.offset, from.data() + done, range.size);
      copier_.run();
      uploads_.push_back({range, to.get(), done});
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
    check_not_lost();
    std::vector<Copy> downloads;
    std::vector<std::byte*> destinations;
    size_t used = 0;
    for (const auto& buffer : download_buffers_) buffer->unmap();
    for (const auto& [from, to] : reads) {
      for (size_t done = 0; done < to.size(); done += downloads.back().from.size) {
        if (used == 0 || download_buffers_[used - 1]->full()) ++used;
        if (used > download_buffers_.size()) add_staging(download_buffers_, WGPUMapMode_Read);
        const BufferRange range = download_buffers_[used - 1]->take(to.size() - done);
        downloads.push_back({{from, done, range.size}, range.buffer, range.offset});
        destinations.push_back(to.data() + done);
      }
    }
    if (!uploads_.empty() || !commands.empty() || used > 0) send(commands, downloads);
    for (size_t i = 0; i < used; ++i) download_buffers_[i]->map();
    wait_until_idle();

    if (used > 0) ++counts.readbacks;
    // All are asked before any copy is added, as each may throw.
    std::vector<const std::byte*> sources;
    for (const Copy& copy : downloads) {
      sources.push_back(static_cast<const StagingBuffer*>(copy.to)->bytes() + copy.offset);
    }
    for (size_t i = 0; i < downloads.size(); ++i) {
      copier_.add(destinations[i], sources[i], downloads[i].from.size);
    }
    copier_.run();
    if (used > kStagingBuffers) download_buffers_.resize(kStagingBuffers);
    co_return;
  }

  Task<std::vector<Interval>> time(std::span<const Command> commands) override {
    check_not_lost();
    submit({});
    std::vector<uint64_t> ticks(2 * commands.size());
    const NativeBuffer resolved(device_.get(), 2 * kTimedAtOnce * sizeof(uint64_t),
                                WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
    for (size_t first = 0; first < commands.size(); first += kTimedAtOnce) {
      const size_t count = std::min(kTimedAtOnce, commands.size() - first);
      enqueue(encoder_.encode_timed(commands.subspan(first, count), resolved));
      const Readback read{&resolved,
                          std::as_writable_bytes(std::span(ticks).subspan(2 * first, 2 * count))};
      co_await finish({}, {&read, 1});
    }
    counts.passes += commands.size();
    counts.dispatches += commands.size();

    const double tick_us = timestamp_nanoseconds(queue_.get()) / 1000.0;
    const auto since_start = [&](size_t i) {
      return static_cast<double>(static_cast<int64_t>(ticks[i] - ticks[0])) * tick_us;
    };
    std::vector<Interval> intervals;
    for (size_t i = 0; i < ticks.size(); i += 2) {
      intervals.push_back({since_start(i), since_start(i + 1)});
    }
    co_return intervals;
  }

  bool lost() const override { return *lost_; }

 private:
  using StagingBuffers = std::vector<std::unique_ptr<StagingBuffer>>;

  StagingBuffer& add_staging(StagingBuffers& buffers, WGPUMapMode mode) {
    ++counts.buffers;
    return *buffers.emplace_back(std::make_unique<StagingBuffer>(device_.get(), mode));
  }

  StagingBuffer& free_upload_buffer() {
    while (true) {
      for (const auto& buffer : upload_buffers_) {
        if (!buffer->waiting()) return *buffer;
      }
      if (upload_buffers_.size() < kStagingBuffers) {
        add_staging(upload_buffers_, WGPUMapMode_Write).map();
      }
      poll(capabilities.software);
    }
  }

  /// Submits the pending uploads, then the commands, then the downloads.
  void send(std::span<const Command> commands, std::span<const Copy> downloads) {
    check_not_lost();
    const Work work{uploads_, commands, downloads};
    OwnedCommands encoded = encoder_.encode(work);
    if (filling_) filling_->unmap();
    enqueue(std::move(encoded));
    if (filling_) std::exchange(filling_, nullptr)->map();
    counts.passes += commands.empty() ? 0 : 1;
    counts.dispatches += commands.size();

    const std::vector<Copy> sent = std::exchange(uploads_, {});
    const auto targets = std::exchange(upload_targets_, {});
    encoder_.prepare_repeat({sent, commands, downloads});
  }

  void enqueue(OwnedCommands commands) {
    const WGPUCommandBuffer handle = commands.release();
    const Owned<WGPUCommandBuffer, wgpuCommandBufferRelease> spent(handle);
    unless_lost([&] { wgpuQueueSubmit(queue_.get(), 1, &handle); });
    ++counts.submits;
  }

  /// Calls back for what is done. Its own result says that the queue is empty even when it is not.
  void poll(bool block) {
    unless_lost([&] { poll_device(device_.get(), block); });
  }

  void wait_until_idle() {
    // Newer versions of webgpu.h put a message before the two pointers.
    const auto count_down = [](auto... arguments) {
      --*static_cast<std::atomic<int>*>(
          std::get<sizeof...(arguments) - 2>(std::tuple(arguments...)));
    };
    ++waits_;
    wgpuQueueOnSubmittedWorkDone(
        queue_.get(),
        {.mode = WGPUCallbackMode_AllowSpontaneous, .callback = count_down, .userdata1 = &waits_});
    const auto start = std::chrono::steady_clock::now();
    while (waits_ > 0 || std::ranges::any_of(download_buffers_, &StagingBuffer::waiting)) {
      // A software adapter needs the core that spinning would take.
      poll(capabilities.software || std::chrono::steady_clock::now() - start > kSpinTime);
    }
    check_errors("run commands");
  }

  void unless_lost(const std::function<void()>& call) {
    check_not_lost();
    if (!survives(call)) *lost_ = true;
    check_not_lost();
  }

  void check_not_lost() const {
    if (!lost()) return;
    check_errors("go on, as the device was lost; make a new session");
    fail(ErrorCode::DeviceFailure, "the WebGPU device was lost; make a new session");
  }

  // These two outlive the device, whose callbacks write to them.
  LostFlag lost_;
  std::atomic<int> waits_ = 0;
  OwnedDevice device_;
  Owned<WGPUQueue, wgpuQueueRelease> queue_;
  Encoder encoder_;
  Copier copier_;

  StagingBuffers upload_buffers_, download_buffers_;
  StagingBuffer* filling_ = nullptr;
  std::vector<Copy> uploads_;  // out of `filling_`, and not yet submitted
  std::vector<std::shared_ptr<const GpuBuffer>> upload_targets_;
};

}  // namespace

std::unique_ptr<Gpu> make_native_gpu(OwnedDevice device, const Capabilities& capabilities,
                                     LostFlag lost) {
  auto gpu = std::make_unique<NativeGpu>(std::move(device), std::move(lost));
  gpu->capabilities = capabilities;
  return gpu;
}

}  // namespace sanderling::webgpu
