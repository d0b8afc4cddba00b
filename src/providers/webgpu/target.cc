#include "providers/webgpu/dialect.h"

namespace sanderling::webgpu {

const KernelType* own_kernel_for(const Op& op) {
  SANDERLING_KERNEL(MatMul);
  SANDERLING_KERNEL(QuantMatMul);
  SANDERLING_KERNEL(BlockMatMul);
  SANDERLING_KERNEL(ExpertMatMul);
  SANDERLING_KERNEL(Conv);
  SANDERLING_KERNEL(ConvTranspose);
  SANDERLING_KERNEL(Attention);
  SANDERLING_KERNEL(Quantize);
  return nullptr;
}

Target target_for(const Capabilities& gpu, bool optimize) {
  return {"WebGPU", kDialect, own_kernel_for, gpu, optimize};
}

Shader shader_of(const Dispatch& dispatch) {
  Shader shader{dispatch.code};
  for (const Binding& binding : dispatch.bindings) {
    shader.bindings.push_back(binding.use == Use::Read ? Access::Read : Access::Write);
  }
  if (!dispatch.uniforms.empty()) shader.bindings.push_back(Access::Uniform);
  return shader;
}

Command command_of(std::shared_ptr<const BindGroup> group, int64_t groups) {
  const int64_t rows = parts(groups, kMostGroups);
  return {std::move(group), static_cast<uint32_t>(parts(groups, rows)),
          static_cast<uint32_t>(rows)};
}

}  // namespace sanderling::webgpu
