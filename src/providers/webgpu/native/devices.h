// The process has one device for each adapter and choice of limits, until that device is lost.
#pragma once

#include "providers/webgpu/provider.h"
#include "providers/webgpu/self_check.h"

namespace sanderling::webgpu {

/// Empty on a machine that has none, and in a child whose parent had started the driver.
std::vector<DeviceInfo> adapters();
/// Throws ProviderUnavailable with the reason, or InvalidArgument for a bad option's value.
std::unique_ptr<Provider> start_provider(const ProviderContext& context,
                                         const std::map<std::string, std::string>& options);
/// For tensors that the caller moves to an adapter. Sessions on it share the same memory.
std::shared_ptr<DeviceMemory> memory_of(int adapter);
/// On a device of its own, so sessions hear of the result only when theirs is next opened.
Findings check_adapter(const DeviceInfo& adapter);

}  // namespace sanderling::webgpu
