// Our WebGPU library has those functions of webgpu.h that src/providers/webgpu/native calls, for
// buffers and compute passes, and the ones below. It reads only the members that are set there.
//
// An error goes to the device's callback on the thread that caused it, before the call returns.
#pragma once

#include <webgpu.h>

// src/header.rs declares the structures of this version. The next moved this number.
static_assert(WGPUFeatureName_TimestampQuery == 3, "webgpu.h must be that of 2024-11-12");

constexpr auto WGPUFeatureName_Subgroups = static_cast<WGPUFeatureName>(0x30001);
/// WGSL's `f16` and `wgpu_cooperative_matrix`.
constexpr auto WGPUFeatureName_CooperativeMatrices = static_cast<WGPUFeatureName>(0x30002);

/// A subgroup of `lanes` threads multiplies two squares of halves, and sums in floats.
struct WGPUMatrixShape {
  uint32_t side, lanes;  // zero if it cannot
};

/// In a WGPUComputePipelineDescriptor: what the driver compiled of this shader in an earlier
/// process. If it makes no use of that, or there is none, `keep` may be given what to bring next time.
struct WGPUCompiledPipeline {
  WGPUChainedStruct chain;
  WGPUStringView earlier;  // must be whole
  void (*keep)(WGPUStringView compiled, void* userdata);
  void* userdata;
};

extern "C" {

/// A call that wgpu gives up on tells this, and returns null or does nothing.
void wgpuSetPanicCallback(void (*callback)(WGPUStringView message));
void wgpuInstanceForEachAdapter(WGPUInstance instance,
                                void (*take)(WGPUAdapter adapter, void* userdata), void* userdata);
/// The largest.
WGPUMatrixShape wgpuAdapterGetMatrixShape(WGPUAdapter adapter);
/// Calls back for what is done, without waiting. False if the device cannot go on.
WGPUBool wgpuDevicePoll(WGPUDevice device);
/// In nanoseconds.
float wgpuQueueGetTimestampPeriod(WGPUQueue queue);
}
