// Element types and programs as WGSL. The text calls functions of float.wgsl and integer.wgsl.
//
// In a shader every float is an f32, a signed integer an i32, an unsigned integer or a Bool (0 or
// 1) a u32, and a 64-bit integer a vec2u with its low word first.
#pragma once

#include "codegen/expression.h"

namespace sanderling::codegen {

extern const Language kWgsl;

/// The type of one value, or with a width of 4 of four values, which `[lane]` takes apart.
std::string wgsl_type(DType type, int width = 1);

/// The value of the element in the low bits of `bits`, a u32 or for 64-bit types a vec2u.
std::string decode(DType type, const std::string& bits);
/// The reverse, with zeros above the element. Floats round to nearest even.
std::string encode(DType type, const std::string& value);
/// As cast_scalar.
std::string convert(DType from, DType to, const std::string& value);
/// These two are as in Language.
std::string immediate(DType type, Dim scalar, const WordOf& word_of);
std::string operation(Opcode opcode, DType result, DType operand,
                      std::span<const std::string> arguments);

}  // namespace sanderling::codegen
