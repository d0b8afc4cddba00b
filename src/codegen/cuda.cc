#include "codegen/cuda.h"

#include "base/fail.h"

namespace sanderling::codegen {
namespace {

std::string value_type(DType type) {
  if (is_float(type)) return "f32";
  return text("{}{}", is_signed(type) ? 'i' : 'u', size_of(type) == 8 ? 64 : 32);
}

std::string immediate(DType type, Dim scalar, const WordOf& word_of) {
  if (is_float(type)) return text("bit_cast<f32>({})", word_of(f32_word(scalar)));
  if (size_of(type) < 8) return text("{}({})", value_type(type), word_of(scalar));
  return text("{}(u64({}) << 32 | {})", value_type(type), word_of(high_word(scalar)),
              word_of(scalar));
}

std::string operation(Opcode opcode, DType result, DType operand,
                      std::span<const std::string> arguments) {
  const std::string list = comma_list(arguments.size(), [&](size_t i) { return arguments[i]; });
  const std::string element = cuda_element(result);
  if (opcode == Opcode::Cast) return text("{}::cast({})", element, list);
  if (opcode == Opcode::Bitcast) {
    return text("Bitcast<{}, {}>({})", element, cuda_element(operand), list);
  }
  if (opcode == Opcode::Not && operand == DType::Bool) return text("({} ^ 1u)", list);
  const std::string call = text("{}({})", name_of(opcode), list);
  return is_integer(result) && bits_of(result) < 32 ? text("{}::wrap({})", element, call) : call;
}

}  // namespace

std::string cuda_element(DType type) {
  return text("element::{}", type == DType::Bool ? "boolean" : name_of(type));
}

constinit const Language kCuda = {
    .function = "{2} {0}({1}) {{\n{3}}}\n",
    .definition = "  const auto {} = {};\n",
    .type = value_type,
    .parameter = [](const std::string& name, DType type) { return value_type(type) + " " + name; },
    .immediate = immediate,
    .operation = operation};

}  // namespace sanderling::codegen
