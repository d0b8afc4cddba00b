// The self-check's findings, remembered by adapter, driver and our version.
#pragma once

#include "providers/webgpu/self_check.h"
#include "sanderling/info.h"

namespace sanderling::webgpu {

/// Checks the device only if nothing is remembered.
Findings findings_for(Gpu& gpu, const DeviceInfo& adapter);
/// Checks it whatever is remembered, and remembers that instead.
Findings check_afresh(Gpu& gpu, const DeviceInfo& adapter);

}  // namespace sanderling::webgpu
