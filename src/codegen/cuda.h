// Element types and programs as CUDA C++. The text uses elements.cu and opcodes.cu.
//
// In a kernel every float is an f32, a 64-bit integer an i64 or a u64, another signed integer an
// i32, and another unsigned integer or a Bool (0 or 1) a u32.
#pragma once

#include "codegen/expression.h"

namespace sanderling::codegen {

extern const Language kCuda;

/// The struct of elements.cu that says how the type is stored.
std::string cuda_element(DType type);

}  // namespace sanderling::codegen
