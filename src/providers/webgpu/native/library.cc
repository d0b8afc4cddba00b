#include "providers/webgpu/native/library.h"

#include <algorithm>
#include <optional>

#include "base/fork.h"
#include "base/native/platform.h"

namespace sanderling::webgpu {
namespace {

#ifdef SANDERLING_WGPU_NATIVE

WGPUInstance create_instance() {
  const WGPUInstanceExtras extras{
      .chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
      .backends = WGPUInstanceBackend_Primary,
      .flags = WGPUInstanceFlag_DiscardHalLabels};
  const WGPUInstanceDescriptor descriptor{.nextInChain =
                                              const_cast<WGPUChainedStruct*>(&extras.chain)};
  return wgpuCreateInstance(&descriptor);
}

std::vector<WGPUAdapter> find_adapters(WGPUInstance instance) {
  std::vector<WGPUAdapter> found(wgpuInstanceEnumerateAdapters(instance, nullptr, nullptr));
  if (!found.empty()) wgpuInstanceEnumerateAdapters(instance, nullptr, found.data());
  return found;
}

#else

WGPUInstance create_instance() { return wgpuCreateInstance(nullptr); }

/// Null if there is none.
WGPUAdapter request_adapter(WGPUInstance instance, const WGPURequestAdapterOptions& options) {
  std::optional<WGPUAdapter> answer;
  const auto receive = [](WGPURequestAdapterStatus, WGPUAdapter adapter, WGPUStringView, void* to,
                          void*) { *static_cast<std::optional<WGPUAdapter>*>(to) = adapter; };
  wgpuInstanceRequestAdapter(
      instance, &options,
      {.mode = WGPUCallbackMode_AllowProcessEvents, .callback = receive, .userdata1 = &answer});
  while (!answer) wgpuInstanceProcessEvents(instance);
  return *answer;
}

/// The standard has no list, only an adapter for each wish.
std::vector<WGPUAdapter> find_adapters(WGPUInstance instance) {
  std::vector<WGPUAdapter> found;
  std::vector<std::pair<uint32_t, uint32_t> > known;
  for (const WGPURequestAdapterOptions& wish :
       {WGPURequestAdapterOptions{.powerPreference = WGPUPowerPreference_HighPerformance},
        WGPURequestAdapterOptions{.powerPreference = WGPUPowerPreference_LowPower}}) {
    const WGPUAdapter adapter = request_adapter(instance, wish);
    if (!adapter) continue;
    WGPUAdapterInfo info{};
    wgpuAdapterGetInfo(adapter, &info);
    const std::pair identity(info.vendorID, info.deviceID);
    if (std::ranges::count(known, identity) || info.backendType == WGPUBackendType_Null) {
      wgpuAdapterRelease(adapter);
    } else {
      known.push_back(identity);
      found.push_back(adapter);
    }
    wgpuAdapterInfoFreeMembers(info);
  }
  return found;
}

#endif

/// Never released, nor are its adapters: drivers do not survive being unloaded as the process
/// exits.
WGPUInstance instance() {
  static const WGPUInstance instance = create_instance();
  return instance;
}

}  // namespace

WGPUBackendType backend_of(WGPUAdapter adapter) {
  WGPUAdapterInfo info{};
  wgpuAdapterGetInfo(adapter, &info);
  const WGPUBackendType backend = info.backendType;
  wgpuAdapterInfoFreeMembers(info);
  return backend;
}

const std::vector<WGPUAdapter>& native_adapters() {
  claim_driver(DeviceKind::WebGpu);
  static const auto* adapters = [] {
    auto* found =
        new std::vector(instance() ? find_adapters(instance()) : std::vector<WGPUAdapter>());
    // Windows has the better drivers for Direct3D, and DirectML's `device_id` counts those.
    std::ranges::stable_partition(
        *found, [](WGPUAdapter adapter) { return backend_of(adapter) == WGPUBackendType_D3D12; });
    if (!found->empty()) guard_exit_of_children();
    return found;
  }();
  return *adapters;
}

void process_events() { wgpuInstanceProcessEvents(instance()); }

#ifdef SANDERLING_WGPU_NATIVE

WGPUFeatureName subgroups_feature() {
  return static_cast<WGPUFeatureName>(WGPUNativeFeature_Subgroup);
}
std::string with_directives(const std::string& code) { return code; }

// wgpu-native frees a command buffer only by submitting it: the flag that tells its release to do
// so, which follows two words, is never set. In the versions where we know that, we set it.
bool can_discard() {
  const uint32_t major = wgpuGetVersion() >> 24;
  return sizeof(void*) == 8 && (major == 27 || major == 29);
}

void discard(WGPUCommandBuffer commands) {
  if (can_discard()) reinterpret_cast<bool*>(commands)[16] = true;
  wgpuCommandBufferRelease(commands);
}

bool survives(const std::function<void()>& call) { return ends_without_abort(call); }
void poll_device(WGPUDevice device) { wgpuDevicePoll(device, false, nullptr); }
double timestamp_nanoseconds(WGPUQueue queue) { return wgpuQueueGetTimestampPeriod(queue); }

#else

WGPUFeatureName subgroups_feature() { return WGPUFeatureName_Subgroups; }

std::string with_directives(const std::string& code) {
  const bool has_subgroups = code.find("@builtin(subgroup_size)") != std::string::npos;
  return has_subgroups ? "enable subgroups;\n" + code : code;
}

bool can_discard() { return true; }
void discard(WGPUCommandBuffer commands) { wgpuCommandBufferRelease(commands); }

bool survives(const std::function<void()>& call) {
  call();
  return true;
}

void poll_device(WGPUDevice) { process_events(); }

double timestamp_nanoseconds(WGPUQueue) { return 1; }

#endif

std::vector<WGPUFeatureName> threading_features() {
#ifdef WGPU_DAWN_TOGGLES_DESCRIPTOR_INIT
  return {WGPUFeatureName_ImplicitDeviceSynchronization};
#else
  return {};
#endif
}

}  // namespace sanderling::webgpu
