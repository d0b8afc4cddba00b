// The core ops that run on the GPU. A row's KernelType is defined in the file of that op.
#include "providers/webgpu/kernel.h"

namespace sanderling::webgpu {

#define SANDERLING_KERNEL(Name)    \
  extern const KernelType k##Name; \
  if (std::holds_alternative<op::Name>(op)) return &k##Name

const KernelType* kernel_for(const Op& op) {
  SANDERLING_KERNEL(Map);

  return nullptr;
}

}  // namespace sanderling::webgpu
