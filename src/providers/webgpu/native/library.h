// What differs between WebGPU libraries. Where there is a wgpu.h, wgpu-native's extensions are
// used; any other library, such as Dawn, needs only the standard webgpu.h.
#pragma once

#ifdef SANDERLING_WGPU_NATIVE
#include <wgpu.h>
#else
#include <webgpu.h>
#endif

#include <functional>
#include <string>
#include <vector>

namespace sanderling::webgpu {

/// The same for the life of the process.
const std::vector<WGPUAdapter>& native_adapters();
WGPUBackendType backend_of(WGPUAdapter adapter);
/// Calls back for what is done, outside any device.
void process_events();

WGPUFeatureName subgroups_feature();
/// What a device needs to be used from several threads.
std::vector<WGPUFeatureName> threading_features();
/// The shader with the directives that this library asks for.
std::string with_directives(const std::string& code);

/// Whether `discard` frees a command buffer.
bool can_discard();
/// Releases a command buffer that was never submitted.
void discard(WGPUCommandBuffer commands);

/// For a submit, a poll or a mapping. wgpu-native aborts if one of those is what finds the device
/// lost, and then this returns false.
bool survives(const std::function<void()>& call);

/// Calls back for what is done. It does not wait: wgpu would hold a lock that every submit needs.
void poll_device(WGPUDevice device);
double timestamp_nanoseconds(WGPUQueue queue);

}  // namespace sanderling::webgpu
