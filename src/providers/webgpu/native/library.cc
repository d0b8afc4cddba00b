#include "providers/webgpu/native/library.h"

#include <algorithm>
#include <optional>

#include "base/fork.h"
#include "base/native/cache.h"
#include "base/native/platform.h"
#include "providers/webgpu/native/objects.h"

namespace sanderling::webgpu {
namespace {

#ifdef SANDERLING_WGPU

WGPUInstance create_instance() {
  wgpuSetPanicCallback([](WGPUStringView message) {
    note_error(nullptr, WGPUErrorType_Internal, message, nullptr, nullptr);
  });
  return wgpuCreateInstance(nullptr);
}

std::vector<WGPUAdapter> find_adapters(WGPUInstance instance) {
  std::vector<WGPUAdapter> found;
  const auto take = [](WGPUAdapter adapter, void* to) {
    static_cast<std::vector<WGPUAdapter>*>(to)->push_back(adapter);
  };
  wgpuInstanceForEachAdapter(instance, take, &found);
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
    if (!found->empty()) guard_exit_of_children();
    return found;
  }();
  return *adapters;
}

void process_events() { wgpuInstanceProcessEvents(instance()); }

std::vector<WGPUFeatureName> features_for(const Capabilities& capabilities) {
  std::vector<WGPUFeatureName> features;
  if (capabilities.subgroups) features.push_back(WGPUFeatureName_Subgroups);
  if (capabilities.timestamps) features.push_back(WGPUFeatureName_TimestampQuery);
#ifdef SANDERLING_WGPU
  if (capabilities.matrices.lanes) features.push_back(WGPUFeatureName_CooperativeMatrices);
#elif defined(WGPU_DAWN_TOGGLES_DESCRIPTOR_INIT)
  features.push_back(WGPUFeatureName_ImplicitDeviceSynchronization);
#endif
  return features;
}

#ifdef SANDERLING_WGPU

Capabilities::Matrices matrices_of(WGPUAdapter adapter) {
  const WGPUMatrixShape shape = wgpuAdapterGetMatrixShape(adapter);
  if (shape.lanes == 0) return {};
  const int side = static_cast<int>(shape.side);
  return {side, side, side, static_cast<int>(shape.lanes), true};
}

std::string with_directives(const std::string& code) {
  const bool has_matrices = code.find("coop_mat") != std::string::npos;
  return has_matrices ? "enable f16;\nenable wgpu_cooperative_matrix;\n" + code : code;
}

WGPUComputePipeline create_pipeline(WGPUDevice device, const std::string& adapter_name,
                                    const std::string& code,
                                    WGPUComputePipelineDescriptor descriptor) {
  // What another driver compiled is told by wgpu, and then replaced.
  const std::string name = text("pipeline {}\n{}", adapter_name, code);
  const std::string earlier = read_cached(name, "").value_or("");
  std::string compiled;
  const auto keep = [](WGPUStringView data, void* to) {
    *static_cast<std::string*>(to) = string_of(data);
  };
  const WGPUCompiledPipeline cache{{}, view_of(earlier), keep, &compiled};
  descriptor.nextInChain = &cache.chain;
  const WGPUComputePipeline pipeline = wgpuDeviceCreateComputePipeline(device, &descriptor);
  if (!compiled.empty()) write_cached(name, "", compiled);
  return pipeline;
}

bool poll_device(WGPUDevice device) { return wgpuDevicePoll(device) != 0; }
double timestamp_nanoseconds(WGPUQueue queue) { return wgpuQueueGetTimestampPeriod(queue); }

#else

Capabilities::Matrices matrices_of(WGPUAdapter) { return {}; }

std::string with_directives(const std::string& code) {
  const bool has_subgroups = code.find("@builtin(subgroup_size)") != std::string::npos;
  return has_subgroups ? "enable subgroups;\n" + code : code;
}

WGPUComputePipeline create_pipeline(WGPUDevice device, const std::string&, const std::string&,
                                    WGPUComputePipelineDescriptor descriptor) {
  return wgpuDeviceCreateComputePipeline(device, &descriptor);
}

bool poll_device(WGPUDevice) {
  process_events();
  return true;
}

double timestamp_nanoseconds(WGPUQueue) { return 1; }

#endif

}  // namespace sanderling::webgpu
