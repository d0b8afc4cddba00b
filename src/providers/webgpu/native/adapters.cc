// Finds the machine's adapters and opens devices on them.
#include "providers/webgpu/native/adapters.h"

#include <algorithm>
#include <cctype>

#include "providers/webgpu/native/native_gpu.h"
#include "providers/webgpu/rates.h"

namespace sanderling::webgpu {
namespace {

Capabilities capabilities_of(WGPUAdapter adapter) {
  WGPULimits limits{};
  wgpuAdapterGetLimits(adapter, &limits);
  Capabilities capabilities = capabilities_within(
      std::min(limits.maxStorageBufferBindingSize, limits.maxBufferSize),
      limits.maxStorageBuffersPerShaderStage, limits.maxComputeWorkgroupStorageSize,
      std::min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX));
  // Metal gives each pipeline a limit of its own, which WebGPU does not pass on.
  if (backend_of(adapter) == WGPUBackendType_Metal) {
    capabilities.workgroup_threads = Capabilities().workgroup_threads;
  }
  capabilities.subgroups = wgpuAdapterHasFeature(adapter, WGPUFeatureName_Subgroups) != 0;
  capabilities.timestamps = wgpuAdapterHasFeature(adapter, WGPUFeatureName_TimestampQuery) != 0;
  if (capabilities.subgroups) capabilities.matrices = matrices_of(adapter);
  return capabilities;
}

const char* backend_name(WGPUBackendType backend) {
  if (backend == WGPUBackendType_Metal) return "Metal";
  if (backend == WGPUBackendType_Vulkan) return "Vulkan";
  return backend == WGPUBackendType_D3D12 ? "Direct3D 12" : "other";
}

Adapter describe_adapter(int index) {
  const WGPUAdapter adapter = native_adapters().at(index);
  const Capabilities offered = capabilities_of(adapter);
  WGPUAdapterInfo info{};
  wgpuAdapterGetInfo(adapter, &info);
  Adapter described{
      .info = {.device = {DeviceKind::WebGpu, index},
               .name = string_of(info.device),
               .software = info.adapterType == WGPUAdapterType_CPU,
               .details = {{"backend", backend_name(info.backendType)},
                           {"driver", string_of(info.vendor) + " " + string_of(info.description)},
                           {"max_tensor_bytes", std::to_string(offered.buffer_bytes)},
                           {"workgroup_bytes", std::to_string(offered.workgroup_bytes)},
                           {"subgroups", offered.subgroups ? "yes" : "no"},
                           {"matrices", offered.matrices.lanes ? "yes" : "no"},
                           {"timestamps", offered.timestamps ? "yes" : "no"}}},
      .discrete = info.adapterType == WGPUAdapterType_DiscreteGPU};
  wgpuAdapterInfoFreeMembers(info);
  return described;
}

void note_loss(const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView message, void* flag, void*) {
  note_error(nullptr, WGPUErrorType_Unknown, message, nullptr, nullptr);
  *static_cast<std::atomic<bool>*>(flag) = true;
}

OwnedDevice open_device(WGPUAdapter adapter, const WGPUDeviceDescriptor& descriptor) {
  struct Answer {
    OwnedDevice device;
    std::string message;
    bool given = false;
  } answer;
  const auto receive = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView message,
                          void* to, void*) {
    *static_cast<Answer*>(to) = {OwnedDevice(device), string_of(message), true};
  };
  wgpuAdapterRequestDevice(
      adapter, &descriptor,
      {.mode = WGPUCallbackMode_AllowSpontaneous, .callback = receive, .userdata1 = &answer});
  while (!answer.given) process_events();
  if (!answer.device) {
    fail(ErrorCode::ProviderUnavailable, "the adapter gave no device: {}", answer.message);
  }
  return std::move(answer.device);
}

bool matches(const DeviceInfo& info, const std::string& wanted) {
  if (wanted.empty()) return true;
  if (wanted.size() <= 2 && wanted.find_first_not_of("0123456789") == std::string::npos) {
    return std::stoi(wanted) == info.device.index;
  }
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return !std::ranges::search(info.name, wanted, {}, lower, lower).empty();
}

}  // namespace

std::vector<Adapter> list_adapters() {
  std::vector<Adapter> adapters;
  for (size_t i = 0; i < native_adapters().size(); ++i) {
    adapters.push_back(describe_adapter(static_cast<int>(i)));
  }
  return adapters;
}

const Adapter& choose_adapter(std::span<const Adapter> adapters, const Options& options) {
  if (adapters.empty()) {
    fail(ErrorCode::ProviderUnavailable,
         "there is no WebGPU adapter (no GPU, or no Vulkan driver)");
  }
  const auto merit = [&](const Adapter& candidate) {
    if (!matches(candidate.info, options.adapter)) return 0;
    return candidate.info.software ? 1 : candidate.discrete == options.low_power ? 2 : 3;
  };
  const Adapter& best = *std::ranges::max_element(adapters, {}, merit);
  if (merit(best) > 0) return best;
  std::string list;
  for (const Adapter& other : adapters) {
    list += text("{}{} ({})", list.empty() ? "" : ", ", other.info.device.index, other.info.name);
  }
  fail(ErrorCode::ProviderUnavailable, "no WebGPU adapter matches '{}'; there are: {}",
       options.adapter, list);
}

std::unique_ptr<NativeGpu> open_gpu(int index, bool default_limits) {
  const WGPUAdapter adapter = native_adapters().at(index);
  const Adapter described = describe_adapter(index);
  Capabilities capabilities = default_limits ? Capabilities() : capabilities_of(adapter);
  capabilities.software = described.info.software;
  capabilities.discrete = described.discrete;
  guess_rates(capabilities);

  const std::vector<WGPUFeatureName> features = features_for(capabilities);
  WGPULimits limits{};
  wgpuAdapterGetLimits(adapter, &limits);
  auto lost = std::make_shared<std::atomic<bool>>(false);
  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = features.size(),
      .requiredFeatures = features.data(),
      .requiredLimits = default_limits ? nullptr : &limits,
      .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                 .callback = note_loss,
                                 .userdata1 = lost.get()},
      .uncapturedErrorCallbackInfo = {.callback = note_error}};
  return std::make_unique<NativeGpu>(open_device(adapter, descriptor), described.info, capabilities,
                                     lost);
}

}  // namespace sanderling::webgpu
