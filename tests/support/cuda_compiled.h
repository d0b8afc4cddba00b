#pragma once

#include "runtime/provider.h"

namespace sanderling::test {

/// Takes what the CUDA provider takes, and has NVRTC compile its kernels: both those that go with
/// NVIDIA's libraries and those that stand in for them. A run computes nothing.
std::unique_ptr<Provider> make_cuda_compiler(const ProviderContext& context);

}  // namespace sanderling::test
