#include "providers/webgpu/kernels/combine.h"

#include <cmath>

namespace sanderling::webgpu {
namespace {

Scalar identity_of(Opcode opcode, DType type) {
  if (opcode == Opcode::Min) return is_float(type) ? from_real(INFINITY) : highest_of(type);
  if (opcode == Opcode::Max) return is_float(type) ? from_real(-INFINITY) : lowest_of(type);
  return cast_scalar(opcode == Opcode::Mul ? 1 : 0, DType::I64, type);
}

}  // namespace

Opcode opcode_of(op::Combine combine) {
  if (combine == op::Combine::Sum) return Opcode::Add;
  if (combine == op::Combine::Product) return Opcode::Mul;
  return combine == op::Combine::Min ? Opcode::Min : Opcode::Max;
}

void set_combination(Shader& shader, Opcode opcode, DType type) {
  if (type == DType::Bool && opcode == Opcode::Add) opcode = Opcode::Max;
  const std::string arguments[] = {"a", "b"};
  const auto word_of = [&](Dim value) { return shader.word(value); };
  shader.set("operand", codegen::wgsl_type(type));
  shader.set("combined", codegen::operation(opcode, type, type, arguments));
  shader.set("nothing", codegen::immediate(type, identity_of(opcode, type), word_of));
}

void set_order(Shader& shader, DType type, bool largest) {
  shader.set("element", codegen::wgsl_type(type));
  shader.set("is_float", is_float(type));
  shader.set("is_signed", is_signed(type));
  shader.set("as_64_bits", codegen::convert(type, DType::I64, "element"));
  shader.set("largest", largest);
}

}  // namespace sanderling::webgpu
