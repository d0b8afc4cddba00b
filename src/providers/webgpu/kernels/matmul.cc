// MatMul and QuantMatMul.
#include "gpu/kernels/products.h"
#include "providers/webgpu/kernels/product.h"

namespace sanderling::webgpu {
namespace {

constexpr int kPlainThreads = 64;

Product product_of(const Kernel& kernel, const MatMulAxes& axes) {
  const View a = kernel.operand(0);
  const View b = kernel.operand(1);
  const auto [batches, rows, depth, columns] = axes.shape;
  return {.name = axes.quantized ? "int8 matmul" : "matmul",
          .batches = batches,
          .rows = rows,
          .depth = depth,
          .columns = columns,
          .a_type = a.dtype,
          .b_type = b.dtype,
          .define_operands =
              [=, &kernel](Code& code) {
                read_operand(code, "a", a, axes.of_a);
                read_weights(code, b, with_aligned_rows(b), axes.of_b);
                if (!axes.quantized) return;
                code.read("a_zero", kernel.operand(2), {axes.of_a[0], axes.of_a[1]});
                read_weights_zero(code, kernel.node.operands[3], kernel.operand(3),
                                  {axes.of_b[0], axes.of_b[2]});
              },
          .define_store = [=](Code& code) { code.write_result("store", axes.of_a, 4); },
          .halves = a.dtype == DType::F16};
}

/// Integers that are not 32 bits wide are too rare to deserve tiles.
void plan_plain(Kernel& kernel, const MatMulAxes& axes, const Product& product) {
  kernel.name = "matmul plain";
  const DType type = product.a_type;
  Code code(kernel);
  code.read("a", kernel.operand(0), axes.of_a);
  code.read("b", kernel.operand(1), axes.of_b);
  code.write_result("store", axes.of_a);
  code.set("next_sum", code.applied(Opcode::Add, type, "sum",
                                    code.applied(Opcode::Mul, type, "left", "right")));
  code.set_size("batches", product.batches);
  code.set_size("rows", product.rows);
  code.set_size("depth", product.depth);
  code.set_size("columns", product.columns);
  const Dim count = product.batches * product.rows * product.columns;
  code.dispatch("matmul_plain", ceil_div(count, kPlainThreads), kPlainThreads);
}

void plan(Kernel& kernel) {
  const MatMulAxes axes(kernel);
  const Product product = product_of(kernel, axes);
  const bool plain = !axes.quantized && !is_float(product.a_type) && size_of(product.a_type) != 4;
  plain ? plan_plain(kernel, axes, product) : plan_product(kernel, product);
}

}  // namespace

extern const KernelType kMatMul = {.plan = plan, .has_draft = true, .leads = true};
extern const KernelType kQuantMatMul = {.plan = plan, .leads = true};

}  // namespace sanderling::webgpu
