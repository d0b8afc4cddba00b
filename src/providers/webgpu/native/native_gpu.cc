#include "providers/webgpu/native/native_gpu.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <tuple>

#include "base/native/cache.h"
#include "gpu/tunings.h"
#include "providers/webgpu/native/channel.h"

namespace sanderling::webgpu {
namespace {

/// Waking from a sleep costs too much for short work, and nothing worth saving after this.
constexpr std::chrono::milliseconds kSpinTime(50);
/// A nap is this part of the time waited so far, which is all that it can add.
constexpr int kNapsPerWait = 128;
constexpr std::chrono::microseconds kShortestNap(20), kLongestNap(2000);

}  // namespace

NativeGpu::NativeGpu(OwnedDevice device, const DeviceInfo& adapter, const Capabilities& offered,
                     LostFlag lost)
    : adapter_(adapter),
      traits_(text("{} {} {} {} {} {}", adapter.name, adapter.details.at("backend"),
                   offered.workgroup_threads, offered.workgroup_bytes, offered.subgroups,
                   offered.matrices.lanes)),
      lost_(std::move(lost)),
      device_(std::move(device)),
      queue_(wgpuDeviceGetQueue(device_.get())) {
  capabilities = offered;
}

std::unique_ptr<Channel> NativeGpu::open_channel(Counters& counters) {
  return make_channel(*this, counters);
}

std::optional<std::string> NativeGpu::read_entry(std::string_view kind) const {
  return read_cached(text("{} {}", kind, traits_), adapter_.details.at("driver"));
}

void NativeGpu::write_entry(std::string_view kind, const std::string& contents) const {
  write_cached(text("{} {}", kind, traits_), adapter_.details.at("driver"), contents);
}

void NativeGpu::recall(gpu::Tunings& tunings) const {
  tunings.read(read_entry("tunings").value_or(""));
}

void NativeGpu::keep(gpu::Tunings& tunings) {
  recall(tunings);
  write_entry("tunings", tunings.text());
}

void NativeGpu::submit(OwnedCommands commands) {
  check_not_lost();
  const WGPUCommandBuffer handle = commands.get();
  wgpuQueueSubmit(queue(), 1, &handle);
  check_not_lost();
}

void NativeGpu::wait_until(const std::function<bool()>& is_done) {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  while (true) {
    // One poll calls back for all threads, and more would only get in the way of their submits.
    if (const std::unique_lock turn(polling_, std::try_to_lock); turn) {
      if (!poll_device(device())) *lost_ = true;
    } else {
      std::this_thread::yield();
    }
    check_not_lost();
    if (is_done()) return;
    // A software adapter needs the core that spinning would take.
    const auto waited = duration_cast<microseconds>(steady_clock::now() - start);
    if (capabilities.software || waited > kSpinTime) {
      nap(std::clamp(waited / kNapsPerWait, kShortestNap, kLongestNap));
    }
  }
}

void NativeGpu::wait_for_work() {
  using Answer = Parcel<std::atomic<bool>>;
  // Newer versions of webgpu.h put a message before the two pointers.
  const auto raise = [](auto... arguments) {
    *Answer::open(std::get<sizeof...(arguments) - 2>(std::tuple(arguments...))) = true;
  };
  const auto done = std::make_shared<std::atomic<bool>>(false);
  wgpuQueueOnSubmittedWorkDone(queue(), {.mode = WGPUCallbackMode_AllowSpontaneous,
                                         .callback = raise,
                                         .userdata1 = Answer::send(done)});
  wait_until([&] { return done->load(); });
}

void NativeGpu::check_not_lost() const {
  if (!lost()) return;
  check_errors("go on, as the device was lost");
  fail(ErrorCode::DeviceFailure, "the WebGPU device was lost");
}

}  // namespace sanderling::webgpu
