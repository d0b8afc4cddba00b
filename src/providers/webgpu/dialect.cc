#include "providers/webgpu/dialect.h"

#include "codegen/wgsl.h"
#include "providers/webgpu/gpu.h"

namespace sanderling::webgpu {
namespace {

std::string_view read_file(std::string_view name) {
  static constexpr std::string_view kFiles[][2] = {
#include "dialect.inc"
  };
  for (const auto& [file, contents] : kFiles) {
    if (file == name) return contents;
  }
  fail(ErrorCode::Internal, "there is no shader file '{}'", name);
}

const codegen::Library& library() {
  static const std::string functions = text("{}\n{}", read_file("float"), read_file("integer"));
  static const codegen::Library library(functions);
  return library;
}

std::string type_of(DType type, int width) { return codegen::wgsl_type(type, width == 4 ? 4 : 1); }

std::string lanes(DType type, int width, const std::string& list) {
  return text("{}({})", type_of(type, width), list);
}

std::string element_of(const Binding& binding) {
  return binding.use == Use::Atomic ? text("atomic<{}>", binding.element) : binding.element;
}

/// WebGPU lets a buffer be bound more than once, as different types, only if none of them writes.
std::string bind(std::vector<Binding>& bindings, const Binding& wanted) {
  size_t index = 0;
  for (; index < bindings.size(); ++index) {
    Binding& old = bindings[index];
    if (old.resource != wanted.resource) continue;
    if (element_of(old) == element_of(wanted)) {
      if (wanted.use != Use::Read) old.use = wanted.use;
      break;
    }
    if (old.use != Use::Read || wanted.use != Use::Read) {
      fail(ErrorCode::Internal, "a shader writes a buffer that it binds as both {} and {}",
           element_of(old), element_of(wanted));
    }
  }
  if (index == bindings.size()) bindings.push_back(wanted);
  return text("buffer{}", index);
}

std::string complete(Code& code, std::string_view file, Dim groups) {
  const bool folded = !groups.is_constant() || groups.value() > kMostGroups;
  code.set("entry_groups", folded ? code.word(groups) : "");
  code.include("entry");
  code.include(file);
  std::string whole = code.take_declarations();

  size_t number = 0;
  for (const Binding& binding : code.bindings()) {
    whole += text("@group(0) @binding({0}) var<storage, {1}> buffer{0}: array<{2}>;\n", number++,
                  binding.use == Use::Read ? "read" : "read_write", element_of(binding));
  }
  if (const size_t count = code.uniforms().size()) {
    const auto member = [](size_t i) { return text("word{}: u32", i); };
    whole += text("struct Uniforms {{ {} }}\n", codegen::comma_list(count, member));
    whole += text("@group(0) @binding({}) var<uniform> uniforms: Uniforms;\n", number);
  }
  codegen::Library(read_file(code.gpu().rounds_halves ? "device_rounding" : "plain_rounding"))
      .link(whole);
  library().link(whole);
  if (!code.gpu().packed_dots) codegen::Library(read_file("plain_dots")).link(whole);
  if (!code.gpu().unpacks_halves) codegen::Library(read_file("plain_halves")).link(whole);
  return whole;
}

}  // namespace

constinit const Dialect kDialect = {.language = codegen::kWgsl,
                                    .read_file = read_file,
                                    .procedure = "fn {}({}) {{\n{}}}\n",
                                    .writer = "fn {}({}, value: {}) {{\n{}}}\n",
                                    .type = type_of,
                                    .lanes = lanes,
                                    .read = declare_read,
                                    .write = declare_write,
                                    .bind = bind,
                                    .complete = complete};

codegen::Values values_for(const Capabilities::Matrices& matrices) {
  return {{"cooperative", matrices.cooperative ? "1" : "0"},
          {"matrix_rows", std::to_string(matrices.rows)},
          {"matrix_columns", std::to_string(matrices.columns)},
          {"matrix_depth", std::to_string(matrices.depth)}};
}

}  // namespace sanderling::webgpu
