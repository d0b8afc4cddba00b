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
  if (axes.quantized) {
    read_bytes(code, "a", a, axes.of_a);
    read_bytes(code, "b", with_columns_first(kernel, b),
               {axes.of_b[0], axes.of_b[2], axes.of_b[1]});
    code.read("a_zero", kernel.operand(2), {axes.of_a[0], axes.of_a[1]});
    code.read("b_zero", kernel.operand(3), {axes.of_b[0], axes.of_b[2]});
    code.write_result("finish", axes.of_a, 4);
    return dispatch_bytes(code, axes.shape, a.dtype, b.dtype);
  }
  code.read("a", a, axes.of_a);
  code.read("b", b, axes.of_b);
  code.write_result("result", axes.of_a);
  dispatch_product(code, axes.shape, a.dtype);
}

}  // namespace

extern const KernelType kMatMul = {.plan = plan};
extern const KernelType kQuantMatMul = {.plan = plan};

}  // namespace sanderling::cuda
