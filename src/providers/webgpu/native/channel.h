#pragma once

#include "providers/webgpu/native/native_gpu.h"

namespace sanderling::webgpu {

std::unique_ptr<Channel> make_channel(NativeGpu& gpu, Counters& counters);

}  // namespace sanderling::webgpu
