#include "providers/webgpu/kernels/combine.h"

namespace sanderling::webgpu {

void set_combination(Shader& shader, op::Combine combine, DType type) {
  const auto [opcode, nothing] = codegen::Combination(combine, type);
  const std::string arguments[] = {"a", "b"};
  const auto word_of = [&](Dim value) { return shader.word(value); };
  shader.set("operand", codegen::wgsl_type(type));
  shader.set("combined", codegen::operation(opcode, type, type, arguments));
  shader.set("nothing", codegen::immediate(type, nothing, word_of));
}

void set_order(Shader& shader, DType type, bool largest) {
  shader.set("element", codegen::wgsl_type(type));
  shader.set("is_float", is_float(type));
  shader.set("is_signed", is_signed(type));
  shader.set("as_64_bits", codegen::convert(type, DType::I64, "element"));
  shader.set("largest", largest);
}

}  // namespace sanderling::webgpu
