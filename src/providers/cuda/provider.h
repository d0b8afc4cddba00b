#pragma once

#include "runtime/provider.h"

namespace sanderling::cuda {

/// Empty on a machine where the provider could not start.
std::vector<DeviceInfo> devices();
/// Throws ProviderUnavailable with what is missing, or InvalidArgument for a bad option's value.
std::unique_ptr<Provider> start_provider(const ProviderContext& context,
                                         const std::map<std::string, std::string>& options);
/// For tensors that the caller moves to a GPU, which takes only the driver.
std::shared_ptr<DeviceMemory> memory_of(int index);
/// Waits for every stream of the device's primary context.
void synchronize(int index);

}  // namespace sanderling::cuda
