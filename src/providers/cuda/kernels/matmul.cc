// MatMul and QuantMatMul.
#include "providers/cuda/kernels/product.h"

namespace sanderling::cuda {
namespace {

void plan(Kernel& kernel) {
  const View a = kernel.operand(0), b = kernel.operand(1);
  const MatMulAxes axes(kernel);
  if (plan_gemm(kernel, "matmul", axes.shape, a, b)) return;

  kernel.name = axes.quantized ? "int8 matmul" : "tiled matmul";
  Code code(kernel);
  code.read("a", a, axes.of_a);
  code.read("b", b, axes.of_b);
  if (axes.quantized) axes.read_zero_points(code, Code::kScalar);
  code.write_result("result", axes.of_a);
  dispatch_product(code, axes.shape, a.dtype, b.dtype, axes.quantized);
}

}  // namespace

extern const KernelType kMatMul = {.plan = plan};
extern const KernelType kQuantMatMul = {.plan = plan};

}  // namespace sanderling::cuda
