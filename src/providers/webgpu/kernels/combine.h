// The ways in which kernels combine and order elements, as WGSL.
#pragma once

#include "providers/webgpu/shader.h"

namespace sanderling::webgpu {

/// Sets `$combined`, an expression of `a` and `b`, which are of the type `$operand`, and
/// `$nothing`, the value that it ignores.
void set_combination(Shader& shader, op::Combine combine, DType type);
/// Sets what order_key.wgsl needs.
void set_order(Shader& shader, DType type, bool largest);

}  // namespace sanderling::webgpu
