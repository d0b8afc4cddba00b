// The core ops that run on CUDA. A row's KernelType is defined in the file of that op.
#include <map>

#include "providers/cuda/kernel.h"

namespace sanderling::cuda {

extern const KernelType kMap, kIota, kRandom, kPad, kGather, kScatter, kResize, kReduce, kArgReduce,
    kCumulative, kTopK, kPool, kSoftmax, kNorm, kRecurrent, kMatMul, kBlockMatMul, kConv,
    kAttention;

const KernelType* kernel_for(const Op& op) {
  static const std::map<std::string_view, const KernelType*> kernels = {
      {"Map", &kMap},
      {"Iota", &kIota},
      {"Random", &kRandom},
      {"Pad", &kPad},
      {"Gather", &kGather},
      {"Scatter", &kScatter},
      {"Resize", &kResize},
      {"Reduce", &kReduce},
      {"ArgReduce", &kArgReduce},
      {"Cumulative", &kCumulative},
      {"TopK", &kTopK},
      {"Pool", &kPool},
      {"Softmax", &kSoftmax},
      {"Norm", &kNorm},
      {"Recurrent", &kRecurrent},
      {"MatMul", &kMatMul},
      {"QuantMatMul", &kMatMul},
      {"BlockMatMul", &kBlockMatMul},
      {"Conv", &kConv},
      {"ConvTranspose", &kConv},
      {"Attention", &kAttention}};
  const auto found = kernels.find(name_of(op));
  return found == kernels.end() || std::holds_alternative<op::Host>(op) ? nullptr : found->second;
}

}  // namespace sanderling::cuda
