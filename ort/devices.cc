// The list of devices, for programs that choose one before they make a session.
#include "ort/memory.h"
#include "ort/options.h"
#include "ort/tables.h"

struct OrtHardwareDevice {
  const sanderling::DeviceInfo info;
  const OrtKeyValuePairs details{info.details};
};

/// Each of our devices has one provider.
struct OrtEpDevice {
  const OrtHardwareDevice hardware;

  sanderling::Device device() const { return hardware.info.device; }
};

namespace sanderling::ort {
namespace {

/// The CPU, the GPUs, and then the emulated ones. The first call starts their drivers.
const std::vector<const OrtEpDevice*>& all_devices() {
  static const auto& all = *[] {
    auto* list = new std::vector<const OrtEpDevice*>;
    const std::vector<DeviceInfo> found = devices();
    for (const bool software : {false, true}) {
      for (const DeviceInfo& info : found) {
        if (info.software == software) list->push_back(new OrtEpDevice{{info}});
      }
    }
    return list;
  }();
  return all;
}

const OrtKeyValuePairs* no_pairs(const OrtEpDevice*) noexcept {
  static const OrtKeyValuePairs kNone;
  return &kNone;
}

void add_hardware(OrtApi& api) {
  using Hardware = const OrtHardwareDevice*;
  api.GetNumHardwareDevices =
      Guarded([](const OrtEnv*, size_t& out) { out = all_devices().size(); });
  api.GetHardwareDevices = Guarded([](const OrtEnv*, Hardware* out, size_t count) {
    require(count >= all_devices().size(), "there are {} devices", all_devices().size());
    for (const OrtEpDevice* device : all_devices()) *given(out++) = &device->hardware;
  });
  api.HardwareDevice_Type = [](Hardware device) noexcept {
    const bool is_cpu = device->info.software || device->info.device == Device();
    return is_cpu ? OrtHardwareDeviceType_CPU : OrtHardwareDeviceType_GPU;
  };
  api.HardwareDevice_Vendor = [](Hardware device) noexcept { return device->info.name.c_str(); };
  api.HardwareDevice_VendorId = [](Hardware device) noexcept {
    const OrtMemoryInfo info = OrtMemoryInfo::of(device->info.device);
    return ort::api().MemoryInfoGetVendorId(&info);
  };
  api.HardwareDevice_DeviceId = [](Hardware device) noexcept {
    return static_cast<uint32_t>(device->info.device.index);
  };
  api.HardwareDevice_Metadata = [](Hardware device) noexcept { return &device->details; };
}

}  // namespace

void add_devices(OrtApi& api) {
  using Ep = const OrtEpDevice*;
  add_hardware(api);
  api.GetEpDevices = Guarded([](const OrtEnv*, const Ep*& out, size_t& count) {
    out = all_devices().data();
    count = all_devices().size();
  });
  api.EpDevice_EpName = [](Ep device) noexcept { return provider_name(device->device().kind); };
  api.EpDevice_EpVendor = [](Ep) noexcept { return "Sanderling"; };
  api.EpDevice_EpMetadata = api.EpDevice_EpOptions = no_pairs;
  api.EpDevice_Device = [](Ep device) noexcept { return &device->hardware; };
  api.EpDevice_MemoryInfo = [](Ep device, OrtDeviceMemoryType type) noexcept {
    return type == OrtDeviceMemoryType_DEFAULT ? &memory_info_of(device->device()) : nullptr;
  };
  api.CreateSharedAllocator =
      Guarded([](OrtEnv*, const OrtEpDevice& device, OrtDeviceMemoryType type, OrtAllocatorType,
                 const OrtKeyValuePairs*, OrtAllocator** out) {
        require(type == OrtDeviceMemoryType_DEFAULT, "a device has only its own kind of memory");
        if (out) *out = &allocator_of(device.device());
      });
  api.SessionOptionsAppendExecutionProvider_V2 =
      Guarded([](OrtSessionOptions& options, OrtEnv*, const Ep* chosen, size_t count,
                 const char* const* keys, const char* const* values, size_t setting_count) {
        require(count > 0, "no device is given");
        for (const Ep each : given(chosen, count)) {
          const Device device = given(each)->device();
          if (device == Device()) continue;
          Settings settings = settings_of(keys, values, setting_count);
          const char* key = device.kind == DeviceKind::Cuda ? "device_id" : "adapter";
          settings.emplace(key, std::to_string(device.index));
          options.native.providers.push_back({name_of(device.kind), settings});
        }
      });
  api.SessionOptionsSetEpSelectionPolicy =
      Guarded([](OrtSessionOptions& options, OrtExecutionProviderDevicePolicy policy) {
        options.leaves_choice = policy == OrtExecutionProviderDevicePolicy_PREFER_GPU ||
                                policy == OrtExecutionProviderDevicePolicy_MAX_PERFORMANCE;
      });
}

}  // namespace sanderling::ort
