#pragma once

#include "ort/slots.h"
#include "sanderling/tensor.h"

struct OrtMemoryInfo {
  const char* name;  // lives for good
  sanderling::DeviceKind kind;
  int id = 0;
  OrtAllocatorType allocator_type = OrtDeviceAllocator;
  OrtMemType memory_type = OrtMemTypeDefault;

  static OrtMemoryInfo of(sanderling::Device device);
  sanderling::Device device() const;
  /// To ONNX Runtime, WebGPU's device 0 is whichever the session is on.
  sanderling::Device device_beside(sanderling::Device sessions) const;
};

namespace sanderling::ort {

/// Lives for good, as clients release tensors after their allocators.
OrtAllocator& allocator_of(Device device);
inline const OrtMemoryInfo& memory_info_of(Device device) {
  OrtAllocator& allocator = allocator_of(device);
  return *allocator.Info(&allocator);
}

}  // namespace sanderling::ort
