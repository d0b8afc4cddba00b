// What differs between WebGPU libraries: ours in wgpu/, and any other, such as Dawn, of which only
// the standard webgpu.h is used.
#pragma once

#ifdef SANDERLING_WGPU
#include <sanderling_wgpu.h>
#else
#include <webgpu.h>
#endif

#include <string>
#include <vector>

#include "providers/webgpu/capabilities.h"

namespace sanderling::webgpu {

/// The same for the life of the process.
const std::vector<WGPUAdapter>& native_adapters();
WGPUBackendType backend_of(WGPUAdapter adapter);
/// Calls back for what is done, outside any device.
void process_events();

Capabilities::Matrices matrices_of(WGPUAdapter adapter);
/// What a device needs for these, and to be used from several threads.
std::vector<WGPUFeatureName> features_for(const Capabilities& capabilities);
/// The shader with the directives that this library asks for.
std::string with_directives(const std::string& code);
/// Where the library can, with what the driver compiled of the same `code` in an earlier process.
WGPUComputePipeline create_pipeline(WGPUDevice device, const std::string& adapter_name,
                                    const std::string& code,
                                    WGPUComputePipelineDescriptor descriptor);

/// Calls back for what is done, and tells whether the device can go on. It does not wait: wgpu
/// would hold a lock that every submit needs.
bool poll_device(WGPUDevice device);
double timestamp_nanoseconds(WGPUQueue queue);

}  // namespace sanderling::webgpu
