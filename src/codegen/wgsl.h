// Element types and programs as WGSL. The text calls functions of float.wgsl and integer.wgsl.
//
// In a shader every float is an f32, a signed integer an i32, an unsigned integer or a Bool (0 or
// 1) a u32, and a 64-bit integer a vec2u with its low word first.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "graph/program.h"

namespace sanderling::codegen {

/// Gives a u32 expression for the low 32 bits of a Dim: a literal, or a uniform.
using WordOf = std::function<std::string(Dim)>;

bool has_wgsl_type(DType type);
/// The type of one value, or with a width of 4 of four values, which `[lane]` takes apart.
std::string wgsl_type(DType type, int width = 1);

/// The value of the element in the low bits of `bits`, a u32 or for 64-bit types a vec2u.
std::string decode(DType type, const std::string& bits);
/// The reverse, with zeros above the element. Floats round to nearest even.
std::string encode(DType type, const std::string& value);
/// As cast_scalar.
std::string convert(DType from, DType to, const std::string& value);
/// `scalar` holds a Scalar of `type`.
std::string immediate(DType type, Dim scalar, const WordOf& word_of);
/// One opcode on values. `operand` is the type of the first argument.
std::string operation(Opcode opcode, DType result, DType operand,
                      std::span<const std::string> arguments);

/// A function of one value for each of `inputs`.
std::string wgsl_function(const std::string& name, const Program& program,
                          std::span<const DType> inputs, const WordOf& word_of);

/// `part(0)`, `part(1)`, ... with commas between them.
std::string comma_list(size_t count, const std::function<std::string(size_t)>& part);

}  // namespace sanderling::codegen
