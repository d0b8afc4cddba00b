// Memory information and allocators.
#include "ort/memory.h"

#include <algorithm>
#include <mutex>

#include "ort/session.h"
#include "ort/tables.h"

using sanderling::Device;
using sanderling::DeviceKind;

namespace {

constexpr uint32_t kNvidia = 0x10de;

/// The first of each kind is what we call it.
constexpr struct Place {
  const char* name;
  DeviceKind kind;
} kPlaces[] = {{"Cpu", DeviceKind::Cpu},
               {"CudaPinned", DeviceKind::Cpu},
               {"Cuda", DeviceKind::Cuda},
               {"WebGPU_Buf", DeviceKind::WebGpu},
               {"WebGPU_Buffer", DeviceKind::WebGpu}};

}  // namespace

OrtMemoryInfo OrtMemoryInfo::of(Device device) {
  return {std::ranges::find(kPlaces, device.kind, &Place::kind)->name, device.kind, device.index};
}

Device OrtMemoryInfo::device() const {
  return kind == DeviceKind::Cpu || memory_type != OrtMemTypeDefault ? Device() : Device{kind, id};
}

Device OrtMemoryInfo::device_beside(Device sessions) const {
  const bool is_any = device() == Device{DeviceKind::WebGpu, 0};
  return is_any && sessions.kind == DeviceKind::WebGpu ? sessions : device();
}

struct OrtArenaCfg {};

namespace sanderling::ort {
namespace {

constexpr std::align_val_t kAlignment{64};

class Allocator : public OrtAllocator {
 public:
  explicit Allocator(Device device) : OrtAllocator{}, info_(OrtMemoryInfo::of(device)) {
    version = ORT_API_VERSION;
    Alloc = Reserve = [](OrtAllocator* self, size_t bytes) -> void* {
      try {
        return static_cast<Allocator*>(self)->take(bytes);
      } catch (const std::exception&) {
        return nullptr;
      }
    };
    Free = [](OrtAllocator* self, void* address) {
      static_cast<Allocator*>(self)->give_back(address);
    };
    Info = [](const OrtAllocator* self) { return &static_cast<const Allocator*>(self)->info_; };
  }

 private:
  void* take(size_t bytes) {
    if (bytes == 0) return nullptr;
    if (info_.kind == DeviceKind::Cpu) return operator new(bytes, kAlignment, std::nothrow);
    const SharedValue block = Tensor(DType::U8, {static_cast<int64_t>(bytes)}).to(info_.device());
    void* address = block.address();
    const std::lock_guard lock(mutex_);
    blocks_.emplace(address, block);
    return address;
  }

  void give_back(void* address) {
    if (info_.kind == DeviceKind::Cpu) return operator delete(address, kAlignment);
    const std::lock_guard lock(mutex_);
    blocks_.erase(address);
  }

  const OrtMemoryInfo info_;
  std::mutex mutex_;
  std::map<void*, SharedValue> blocks_;
};

OrtMemoryInfo* make_info(Text name, OrtAllocatorType allocator, int id, OrtMemType memory) {
  const auto* place = std::ranges::find(kPlaces, name, &Place::name);
  require(place != std::end(kPlaces), "there is no memory '{}', but Cpu, Cuda and WebGPU_Buf",
          name);
  return new OrtMemoryInfo{place->name, place->kind, id, allocator, memory};
}

void add_memory_information(OrtApi& api) {
  using Info = const OrtMemoryInfo&;
  api.CreateMemoryInfo =
      Guarded([](Text name, OrtAllocatorType allocator, int id, OrtMemType memory,
                 OrtMemoryInfo*& out) { out = make_info(name, allocator, id, memory); });
  api.CreateCpuMemoryInfo =
      Guarded([](OrtAllocatorType allocator, OrtMemType memory, OrtMemoryInfo*& out) {
        out = make_info("Cpu", allocator, 0, memory);
      });
  api.CreateMemoryInfo_V2 = Guarded([](Text name, OrtMemoryInfoDeviceType type, uint32_t vendor,
                                       int32_t id, OrtDeviceMemoryType memory, size_t,
                                       OrtAllocatorType allocator, OrtMemoryInfo*& out) {
    // Here the name is only a label.
    std::string place = name;
    if (type == OrtMemoryInfoDeviceType_CPU) {
      place = "Cpu";
    } else if (vendor == kNvidia && !name.starts_with("WebGPU")) {
      place = memory == OrtDeviceMemoryType_DEFAULT ? "Cuda" : "CudaPinned";
    }
    out = make_info(place, allocator, id, OrtMemTypeDefault);
  });
  api.ReleaseMemoryInfo = kDelete;
  api.CompareMemoryInfo = Guarded([](Info a, Info b, int& out) {
    const bool is_same = a.kind == b.kind && a.id == b.id && a.memory_type == b.memory_type &&
                         a.allocator_type == b.allocator_type;
    out = is_same ? 0 : -1;
  });
  api.MemoryInfoGetName = Guarded([](Info info, const char*& out) { out = info.name; });
  api.MemoryInfoGetId = Guarded([](Info info, int& out) { out = info.id; });
  api.MemoryInfoGetMemType = Guarded([](Info info, OrtMemType& out) { out = info.memory_type; });
  api.MemoryInfoGetType =
      Guarded([](Info info, OrtAllocatorType& out) { out = info.allocator_type; });
  api.MemoryInfoGetDeviceType = [](const OrtMemoryInfo* info,
                                   OrtMemoryInfoDeviceType* out) noexcept {
    *out = info->device() == Device() ? OrtMemoryInfoDeviceType_CPU : OrtMemoryInfoDeviceType_GPU;
  };
  api.MemoryInfoGetDeviceMemType = [](const OrtMemoryInfo*) noexcept {
    return OrtDeviceMemoryType_DEFAULT;
  };
  api.MemoryInfoGetVendorId = [](const OrtMemoryInfo* info) noexcept {
    return info->kind == DeviceKind::Cuda ? kNvidia : 0;
  };
}

/// Plans have their own memory, so there are no arenas to set up or to share.
void add_arenas(OrtApi& api) {
  api.CreateArenaCfg =
      Guarded([](size_t, int, int, int, OrtArenaCfg*& out) { out = new OrtArenaCfg; });
  api.CreateArenaCfgV2 = Guarded(
      [](const char* const*, const size_t*, size_t, OrtArenaCfg*& out) { out = new OrtArenaCfg; });
  api.ReleaseArenaCfg = kDelete;
  api.CreateAndRegisterAllocator = kNoEffect;
  api.CreateAndRegisterAllocatorV2 = kNoEffect;
  api.RegisterAllocator = kNoEffect;
  api.UnregisterAllocator = kNoEffect;
  api.ReleaseSharedAllocator = kNoEffect;
}

}  // namespace

OrtAllocator& allocator_of(Device device) {
  static auto& on_host = *new Allocator(Device());
  if (device == Device()) return on_host;
  static std::mutex mutex;
  static auto& on_devices = *new std::map<std::pair<DeviceKind, int>, Allocator>;
  const std::lock_guard lock(mutex);
  return on_devices.try_emplace({device.kind, device.index}, device).first->second;
}

void add_memory(OrtApi& api) {
  add_memory_information(api);
  add_arenas(api);
  api.GetAllocatorWithDefaultOptions = Guarded([](OrtAllocator*& out) { out = &allocator_of({}); });
  api.CreateAllocator =
      Guarded([](const OrtSession& session, const OrtMemoryInfo& info, OrtAllocator*& out) {
        const Device sessions = session->native.device().device;
        const Device device = info.device_beside(sessions);
        require(device == Device() || device == sessions,
                "the session runs on {}, and has no allocator for {}", name_of(sessions.kind),
                info.name);
        out = &allocator_of(device);
      });
  api.GetSharedAllocator = Guarded([](OrtEnv*, const OrtMemoryInfo& info, OrtAllocator*& out) {
    out = &allocator_of(info.device());
  });
  api.ReleaseAllocator = [](OrtAllocator*) noexcept {};
  api.AllocatorAlloc = Guarded(
      [](OrtAllocator& allocator, size_t bytes, void*& out) { out = allocate(allocator, bytes); });
  api.AllocatorFree =
      Guarded([](OrtAllocator& allocator, void* address) { allocator.Free(&allocator, address); });
  api.AllocatorGetInfo = Guarded([](const OrtAllocator& allocator, const OrtMemoryInfo*& out) {
    out = allocator.Info(&allocator);
  });
  api.AllocatorGetStats = Guarded([](const OrtAllocator& allocator, OrtKeyValuePairs*& out) {
    constexpr uint32_t kFirstWithStats = 23;
    if (allocator.version >= kFirstWithStats && allocator.GetStats) {
      return check(allocator.GetStats(&allocator, &out));
    }
    out = new OrtKeyValuePairs;
  });
}

}  // namespace sanderling::ort
