// The core ops that have one planner for every GPU.
#include "gpu/kernel.h"

namespace sanderling::gpu {

const KernelType* Target::kernel_for(const Op& op) const {
  if (const KernelType* own = own_kernel_for(op)) return own;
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
  SANDERLING_KERNEL(LinearAttention);
  return nullptr;
}

}  // namespace sanderling::gpu
