// Kernels as CUDA C++.
//
// A template is the inside of a struct, and defines `void run(u32 group, u32 thread)`. It may use
// all of the .cu files in codegen/, and warps.cu. Lanes are of the type Lanes, even if there is
// one.
#pragma once

#include <string>

#include "gpu/kernel.h"

namespace sanderling::cuda {

extern const gpu::Dialect kDialect;

/// What goes before each dispatch's code.
std::string prelude(int architecture);
/// Whether a kernel can start before the one in front of it has ended.
inline bool overlaps_kernels(int architecture) { return architecture >= 90; }

}  // namespace sanderling::cuda
