// The core ops that run on the GPU. A row's KernelType is defined in the file of that op.
#include "providers/webgpu/kernel.h"

namespace sanderling::webgpu {

#define SANDERLING_KERNEL(Name)    \
  extern const KernelType k##Name; \
  if (std::holds_alternative<op::Name>(op)) return &k##Name

const KernelType* kernel_for(const Op& op) {
  SANDERLING_KERNEL(Map);
  SANDERLING_KERNEL(Iota);
  SANDERLING_KERNEL(Random);
  SANDERLING_KERNEL(Pad);
  SANDERLING_KERNEL(Gather);
  SANDERLING_KERNEL(Scatter);
  SANDERLING_KERNEL(Resize);
  SANDERLING_KERNEL(Reduce);
  SANDERLING_KERNEL(ArgReduce);
  SANDERLING_KERNEL(Cumulative);
  SANDERLING_KERNEL(TopK);
  SANDERLING_KERNEL(Pool);
  SANDERLING_KERNEL(Softmax);
  SANDERLING_KERNEL(Norm);
  SANDERLING_KERNEL(Recurrent);
  SANDERLING_KERNEL(MatMul);
  SANDERLING_KERNEL(QuantMatMul);
  SANDERLING_KERNEL(BlockMatMul);
  SANDERLING_KERNEL(Conv);
  SANDERLING_KERNEL(ConvTranspose);
  SANDERLING_KERNEL(Attention);

  return nullptr;
}

}  // namespace sanderling::webgpu
