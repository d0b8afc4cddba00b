#pragma once

#include <map>

#include "runtime/provider.h"

namespace sanderling::webgpu {

/// Empty on a machine that has none.
std::vector<DeviceInfo> adapters();
/// Throws ProviderUnavailable with the reason, or InvalidArgument for a bad option's value.
Task<std::unique_ptr<Provider>> make_provider(const ProviderContext& context,
                                              const std::map<std::string, std::string>& options);
/// For tensors that the caller moves to an adapter. Sessions on it share the same memory.
Task<std::shared_ptr<DeviceMemory>> memory_of(int adapter);

}  // namespace sanderling::webgpu
