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

/// These two are as in Dialect. Elements narrower than a word are written with atomics, unless in
/// aligned quads.
void declare_read(Code& code, const Accessor& accessor);
void declare_write(Code& code, const Accessor& accessor);

/// As Code::read of quads of F16, but gives their bits, as a vec2u. A thread need not wait for
/// those until it uses them.
void read_halves(Code& code, const std::string& name, const View& view,
                 const Coordinates& coordinates);

}  // namespace sanderling::webgpu
