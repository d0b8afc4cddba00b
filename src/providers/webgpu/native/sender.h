#pragma once

#include "providers/webgpu/native/native_gpu.h"

namespace sanderling::webgpu {

std::unique_ptr<Sender> make_sender(NativeGpu& gpu, Counters& counters);

}  // namespace sanderling::webgpu
