#include "providers/webgpu/native/native_gpu.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <tuple>

#include "base/native/budget.h"
#include "providers/webgpu/native/sender.h"

namespace sanderling::webgpu {
namespace {

/// Waking from a sleep costs too much for short work, and nothing worth saving after this.
constexpr std::chrono::milliseconds kSpinTime(50);
/// A nap is this part of the time waited so far, which is all that it can add.
constexpr int kNapsPerWait = 128;
constexpr std::chrono::microseconds kShortestNap(20), kLongestNap(2000);

}  // namespace

NativeGpu::NativeGpu(OwnedDevice device, const Capabilities& offered, LostFlag lost)
    : lost_(std::move(lost)),
      device_(std::move(device)),
      queue_(wgpuDeviceGetQueue(device_.get())) {
  capabilities = offered;
}

NativeGpu::~NativeGpu() {
  // Releasing a device polls it.
  if (*lost_) std::ignore = device_.release();
}

std::shared_ptr<GpuBuffer> NativeGpu::create_buffer(size_t bytes, Access access) {
  check_not_lost();
  std::shared_ptr<void> charge = charge_device_memory(bytes);
  const WGPUBufferUsage usage = access == Access::Uniform
                                    ? WGPUBufferUsage_Uniform
                                    : WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc;
  auto buffer = std::make_shared<NativeBuffer>(device(), bytes, usage | WGPUBufferUsage_CopyDst);
  buffer->charge = std::move(charge);
  return buffer;
}

Task<std::vector<std::shared_ptr<const Pipeline>>> NativeGpu::create_pipelines(
    std::span<const Shader> shaders, const std::function<Task<>()>& meanwhile) {
  check_not_lost();
  const auto compile = [this, shaders] {
    std::vector<std::shared_ptr<const Pipeline>> pipelines(shaders.size());
    ThreadPool threads(std::min(available_cores(), static_cast<int>(shaders.size())));
    threads.run(std::ssize(shaders), [&](int64_t i, int) {
      pipelines[i] = std::make_shared<NativePipeline>(device(), shaders[i]);
    });
    return pipelines;
  };
  auto compiled = std::async(std::launch::async, compile);
  co_await meanwhile();
  co_return compiled.get();
}

std::shared_ptr<const BindGroup> NativeGpu::create_bind_group(
    std::shared_ptr<const Pipeline> pipeline, std::span<const BufferRange> ranges) {
  check_not_lost();
  return std::make_shared<NativeBindGroup>(device(), std::move(pipeline), ranges);
}

std::unique_ptr<Sender> NativeGpu::open_sender(Counters& counters) {
  return make_sender(*this, counters);
}

void NativeGpu::submit(OwnedCommands commands) {
  const WGPUCommandBuffer handle = commands.release();
  const Owned<WGPUCommandBuffer, wgpuCommandBufferRelease> spent(handle);
  unless_lost([&] { wgpuQueueSubmit(queue(), 1, &handle); });
}

void NativeGpu::wait_until(const std::function<bool()>& is_done) {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  while (true) {
    // One poll calls back for all threads, and more would only get in the way of their submits.
    if (const std::unique_lock turn(polling_, std::try_to_lock); turn) {
      unless_lost([&] { poll_device(device()); });
    } else {
      std::this_thread::yield();
    }
    if (is_done()) return;
    // A software adapter needs the core that spinning would take.
    const auto waited = duration_cast<microseconds>(steady_clock::now() - start);
    if (capabilities.software || waited > kSpinTime) {
      nap(std::clamp(waited / kNapsPerWait, kShortestNap, kLongestNap));
    }
  }
}

void NativeGpu::wait_for_work() {
  // Shared with the callback, which may come after a wait has failed.
  using Flag = std::shared_ptr<std::atomic<bool>>;
  // Newer versions of webgpu.h put a message before the two pointers.
  const auto raise = [](auto... arguments) {
    void* pointer = std::get<sizeof...(arguments) - 2>(std::tuple(arguments...));
    **std::unique_ptr<Flag>(static_cast<Flag*>(pointer)) = true;
  };
  const Flag done = std::make_shared<std::atomic<bool>>(false);
  wgpuQueueOnSubmittedWorkDone(
      queue(),
      {.mode = WGPUCallbackMode_AllowSpontaneous, .callback = raise, .userdata1 = new Flag(done)});
  wait_until([&] { return done->load(); });
}

void NativeGpu::unless_lost(const std::function<void()>& call) {
  check_not_lost();
  if (!survives(call)) *lost_ = true;
  check_not_lost();
}

void NativeGpu::check_not_lost() const {
  if (!lost()) return;
  check_errors("go on, as the device was lost; make a new session");
  fail(ErrorCode::DeviceFailure, "the WebGPU device was lost; make a new session");
}

}  // namespace sanderling::webgpu
