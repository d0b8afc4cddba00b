// MatMul and QuantMatMul.
#include "providers/cuda/kernels/product.h"

namespace sanderling::cuda {
namespace {

void plan(Kernel& kernel) {
  const View a = kernel.operand(0), b = kernel.operand(1);
  // If every batch has the same b, they are all rows of one product.
  const int first = b.rank() - 2, last = a.rank() - 1;
  const Coordinates of_a = {axes_between(0, first), axes_between(first, last), {last}};
  const Coordinates of_b = {of_a[0], {first}, {first + 1}};
  const Product product = {length_of(a.shape(), of_a[0]), length_of(a.shape(), of_a[1]),
                           a.shape().back(), b.shape().back()};
  if (plan_gemm(kernel, "matmul", product, a, b)) return;

  const bool quantized = kernel.node.as<op::QuantMatMul>() != nullptr;
  kernel.name = quantized ? "int8 matmul" : "tiled matmul";
  Code code(kernel);
  code.read("a", a, of_a);
  code.read("b", b, of_b);
  if (quantized) {
    code.read("a_zero", kernel.operand(2), {of_a[0], of_a[1]});
    code.read("b_zero", kernel.operand(3), {of_b[0], of_b[2]});
  }
  code.write_result("result", of_a);
  dispatch_product(code, product, a.dtype, b.dtype, quantized);
}

}  // namespace

extern const KernelType kMatMul = {.plan = plan};

}  // namespace sanderling::cuda
