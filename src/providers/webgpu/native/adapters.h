// The machine's adapters.
#pragma once

#include <span>

#include "providers/webgpu/options.h"
#include "sanderling/info.h"

namespace sanderling::webgpu {

class NativeGpu;

struct Adapter {
  DeviceInfo info;
  bool discrete = false;
};

/// Empty on a machine that has none.
std::vector<Adapter> list_adapters();
/// Throws ProviderUnavailable if none fits.
const Adapter& choose_adapter(std::span<const Adapter> adapters, const Options& options);
/// With `default_limits` the device has WebGPU's default limits and no optional features.
std::unique_ptr<NativeGpu> open_gpu(int adapter, bool default_limits);

}  // namespace sanderling::webgpu
