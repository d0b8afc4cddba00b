#include "providers/webgpu/native/devices.h"

#include "base/fork.h"
#include "base/native/platform.h"
#include "providers/webgpu/native/adapters.h"
#include "providers/webgpu/native/findings.h"

namespace sanderling::webgpu {
namespace {

std::shared_ptr<GpuMemory> shared_memory(const DeviceInfo& info, bool default_limits,
                                         const Log& log) {
  const int adapter = info.device.index;
  // Never destroyed: at exit the driver may be gone already.
  static auto& devices = *new std::map<std::pair<int, bool>, std::shared_ptr<GpuMemory>>;
  static std::mutex mutex;

  const std::lock_guard lock(mutex);
  std::shared_ptr<GpuMemory>& memory = devices[{adapter, default_limits}];
  if (!memory || memory->gpu().lost()) {
    std::unique_ptr<NativeGpu> gpu = open_gpu(adapter, default_limits);
    guard_exit_of_children();
    heed(findings_for(*gpu), gpu->capabilities, log);
    const NativeGpu& opened = *gpu;
    memory = std::make_shared<GpuMemory>(std::move(gpu), adapter);
    opened.recall(memory->tunings);
  }
  return memory;
}

}  // namespace

std::vector<DeviceInfo> adapters() {
  if (is_inherited(DeviceKind::WebGpu)) return {};
  std::vector<DeviceInfo> infos;
  for (Adapter& adapter : list_adapters()) infos.push_back(std::move(adapter.info));
  return infos;
}

std::unique_ptr<Provider> start_provider(const ProviderContext& context,
                                         const std::map<std::string, std::string>& given) {
  const Options options(given);
  for (std::vector<Adapter> left = list_adapters();;) {
    const DeviceInfo info = choose_adapter(left, options).info;
    try {
      return make_provider(context, info, shared_memory(info, options.default_limits, context.log),
                           options);
    } catch (const Error& error) {
      // There may be another GPU, or another driver for this one. An emulated one is no substitute.
      std::erase_if(left, [&](const Adapter& other) {
        return other.info.device == info.device || other.info.software != info.software;
      });
      if (left.empty() || !options.adapter.empty()) throw;
      context.log.write(LogLevel::Warning, text("{} is passed over: {}", info.name, error.what()));
    }
  }
}

std::shared_ptr<DeviceMemory> memory_of(int adapter) {
  const std::vector<Adapter> all = list_adapters();
  const auto count = std::ssize(all);
  if (adapter < 0 || adapter >= count) {
    fail(ErrorCode::ProviderUnavailable, "there is no WebGPU adapter {}; this machine has {}",
         adapter, count);
  }
  return shared_memory(all[adapter].info, false, {});
}

Findings check_adapter(const DeviceInfo& adapter) {
  const std::unique_ptr<NativeGpu> gpu = open_gpu(adapter.device.index, false);
  guard_exit_of_children();
  Findings findings = check_afresh(*gpu);
  findings.erase(kRates);
  return findings;
}

}  // namespace sanderling::webgpu
