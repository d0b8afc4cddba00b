// Programs as source text, in any language that a Language describes. In generated code every float
// has 32 bits, and so has every integer that is not wider.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "graph/graph.h"

namespace sanderling::codegen {

/// Gives an unsigned 32-bit expression for the low bits of a Dim: a literal, or a variable.
using WordOf = std::function<std::string(Dim)>;

struct Language {
  /// Format strings: of a name, parameters, a type and a body; and of a name and its value.
  const char* function;
  const char* definition;

  std::string (*type)(DType type);
  std::string (*parameter)(const std::string& name, DType type);
  /// `scalar` holds a Scalar of `type`.
  std::string (*immediate)(DType type, Dim scalar, const WordOf& word_of);
  /// One opcode on values. `operand` is the type of the first argument.
  std::string (*operation)(Opcode opcode, DType result, DType operand,
                           std::span<const std::string> arguments);
};

/// A function of one value for each of `inputs`. `variable_of` never gives a literal.
std::string function_of(const Language& language, const std::string& name, const Program& program,
                        std::span<const DType> inputs, const WordOf& word_of,
                        const WordOf& variable_of);

/// The first type in the node that generated code cannot hold.
std::optional<DType> foreign_type(const Node& node);
/// The type of the value that an epilogue is given.
DType first_input_type(const Program& epilogue);

/// The words of a Scalar: of a float as an F32, and of a 64-bit integer the high one.
Dim f32_word(Dim scalar);
Dim high_word(Dim scalar);

/// How two elements of a type become one, and the Scalar that changes nothing.
struct Combination {
  Combination(op::Combine combine, DType type);
  Opcode opcode;
  Scalar nothing;
};

op::Combine combine_of(op::Reduce::Kind kind);

/// `part(0)`, `part(1)`, ... with commas between them.
std::string comma_list(size_t count, const std::function<std::string(size_t)>& part);

}  // namespace sanderling::codegen
