#include "providers/webgpu/dialect.h"

namespace sanderling::webgpu {

const KernelType* own_kernel_for(const Op& op) {
  SANDERLING_KERNEL(Recurrent);
  SANDERLING_KERNEL(MatMul);
  SANDERLING_KERNEL(QuantMatMul);
  SANDERLING_KERNEL(BlockMatMul);
  SANDERLING_KERNEL(ExpertMatMul);
  SANDERLING_KERNEL(Conv);
  SANDERLING_KERNEL(ConvTranspose);
  SANDERLING_KERNEL(Attention);
  return nullptr;
}

Target target_for(const Capabilities& gpu, bool optimize) {
  return {"WebGPU", kDialect, own_kernel_for, gpu, optimize};
}

}  // namespace sanderling::webgpu
