#include "providers/webgpu/shader.h"

#include "providers/webgpu/memory.h"
#include "providers/webgpu/shader_files.h"

namespace sanderling::webgpu {
namespace {

std::string_view library() {
  static const std::string functions = text("{}\n{}", shader_file("float"), shader_file("integer"));
  return functions;
}

}  // namespace

Shader::Shader(Kernel& kernel) : Generator(codegen::kWgsl, shader_file), kernel_(kernel) {}

std::string Shader::plus_offset(const std::string& index, Dim offset) {
  return Generator::plus_offset(index, offset, kernel_.node.as<op::Map>() != nullptr);
}

std::string Shader::bind(const Resource& resource, const std::string& element, Access access) {
  size_t index = 0;
  for (; index < bindings_.size(); ++index) {
    Binding& binding = bindings_[index];
    if (binding.resource != resource) continue;
    if (access == Access::Write) binding.access = access;
    if (binding.element == element) break;
    if (binding.access == Access::Write) {
      fail(ErrorCode::Internal, "a shader writes a buffer that it binds as both {} and {}",
           binding.element, element);
    }
  }
  if (index == bindings_.size()) bindings_.push_back({resource, element, access});
  return text("buffer{}", index);
}

void Shader::can_fault(std::string message) {
  if (!kernel_.fault) {
    auto fault = std::make_shared<Fault>();
    fault->origin = describe_origin(kernel_.node);
    fault->message = std::move(message);
    kernel_.fault = std::move(fault);
  }
  // The id is a uniform, so that equal kernels of different nodes share a pipeline.
  set("fault_id", uniform(static_cast<int64_t>(kernel_.fault->id)));
  set("faults", bind({Resource::Faults}, "atomic<u32>", Access::Write));
  include("fault");
}

void Shader::add_entry_point(Dim groups, int threads) {
  set("threads", threads);
  set("entry_has_subgroups", subgroups_);
  set("entry_has_matrices", matrices_);
  const bool folded = !groups.is_constant() || groups.value() > kMostGroups;
  set("entry_groups", folded ? word(groups) : "");
  include("entry");
}

void Shader::dispatch(std::string_view file, Dim groups, int threads) {
  add_entry_point(groups, threads);
  include(file);
  std::string code = std::move(declarations_);

  Dispatch dispatch{.uniforms = uniforms_, .groups = groups};
  std::vector<Access>& accesses = dispatch.source.bindings;
  for (const auto& [resource, element, access] : bindings_) {
    code += text("@group(0) @binding({0}) var<storage, {1}> buffer{0}: array<{2}>;\n",
                 accesses.size(), access == Access::Write ? "read_write" : "read", element);
    accesses.push_back(access);
    dispatch.resources.push_back(resource);
  }
  if (!uniforms_.empty()) {
    const auto member = [](size_t i) { return text("word{}: u32", i); };
    code += text("struct Uniforms {{ {} }}\n", codegen::comma_list(uniforms_.size(), member));
    code += text("@group(0) @binding({}) var<uniform> uniforms: Uniforms;\n", accesses.size());
    accesses.push_back(Access::Uniform);
  }
  codegen::link(code, library());
  dispatch.source.code = std::move(code);
  kernel_.dispatches.push_back(std::move(dispatch));
}

}  // namespace sanderling::webgpu
