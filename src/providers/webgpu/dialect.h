// Kernels as WGSL.
//
// A template defines `fn run(group: u32, thread: u32)`. It may call any function in
// codegen/float.wgsl and codegen/integer.wgsl; codegen/wgsl.h says which WGSL type each element
// type has. One lane is a scalar. A constant Dim becomes a literal, so `$n - 1u` and `i / $n` do
// not compile if it is zero. `int_of($n)` gives an i32.
#pragma once

#include "gpu/dialect.h"
#include "providers/webgpu/target.h"

namespace sanderling::webgpu {

extern const Dialect kDialect;

/// What a template that multiplies matrices is told of them.
codegen::Values values_for(const Capabilities::Matrices& matrices);

/// These two are as in Dialect. Elements narrower than a word are written with atomics, unless in
/// aligned quads.
void declare_read(Code& code, const Accessor& accessor);
void declare_write(Code& code, const Accessor& accessor);

/// As Code::read of narrow elements, but gives their bits: of a quad, or of as many as a vec4u
/// holds. A thread need not wait for those until it uses them.
void read_bits(Code& code, const std::string& name, const View& view,
               const Coordinates& coordinates, int width);

}  // namespace sanderling::webgpu
