#include "providers/cuda/target.h"

#include <numeric>

#include "providers/cuda/dialect.h"

namespace sanderling::cuda {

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

CudaTarget::CudaTarget(int cores, bool optimize)
    : Target{"the CUDA provider",
             kDialect,
             cuda::own_kernel_for,
             {.buffer_bytes = kMostTensorBytes,
              .workgroup_bytes = 48 << 10,
              .workgroup_threads = 1024,
              .subgroups = true,
              .pointers = true,
              .wide_integers = true,
              .cores = cores,
              .map_threads = 256,
              .most_unrolled_taps = 49},
             optimize} {}

Array array_of(const View& view) {
  const Layout& layout = view.layout;
  const int64_t start = layout.offset.value() * static_cast<int64_t>(size_of(view.dtype));
  return {values_of(layout.shape), values_of(layout.strides), std::gcd(start, kAlignment)};
}

bool add_call(Kernel& kernel, const std::vector<View>& tensors,
              const std::function<decltype(Problem::work)()>& work) {
  const DType type = tensors[0].dtype;
  const bool tf32 = target_of(kernel).tf32 && type == DType::F32;
  const auto call = std::make_shared<RoutineCall>();
  call->problem = [=] { return Problem{type, work(), tf32}; };
  if (!target_of(kernel).routine_for(call->problem())) {
    // Other sizes may have one.
    for (const View& tensor : tensors) pin(product(tensor.shape()));
    return false;
  }
  Dispatch dispatch{.call = call};
  for (const View& tensor : tensors) {
    const Dim start = tensor.layout.offset * static_cast<int64_t>(size_of(tensor.dtype));
    dispatch.bindings.push_back({.resource = tensor.resource, .byte_offset = start});
  }
  dispatch.bindings.push_back({kernel.scratch(DType::U8, {0}).resource});
  kernel.dispatches.push_back(std::move(dispatch));
  return true;
}

}  // namespace sanderling::cuda
