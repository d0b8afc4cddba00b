// The self-check's findings, remembered by adapter, driver and our version.
#pragma once

#include "providers/webgpu/native/native_gpu.h"
#include "providers/webgpu/self_check.h"

namespace sanderling::webgpu {

/// Checks the device only if nothing is remembered.
Findings findings_for(NativeGpu& gpu);
/// Checks it whatever is remembered, and remembers that instead.
Findings check_afresh(NativeGpu& gpu);

}  // namespace sanderling::webgpu
