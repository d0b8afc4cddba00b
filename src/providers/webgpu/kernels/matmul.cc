// MatMul and QuantMatMul.
#include "providers/webgpu/kernels/product.h"

namespace sanderling::webgpu {
namespace {

constexpr int kPlainThreads = 64;

/// Which axes of a, b and the result are the batch, the rows and so on. If every batch has the same
/// b, they are all rows of one product.
struct Axes {
  explicit Axes(const Kernel& kernel) {
    const int rank = kernel.operand(0).rank();
    const bool batched = kernel.operand(1).rank() > 2;
    const std::vector<int> batch = axes_between(0, batched ? rank - 2 : 0);
    const int first = static_cast<int>(batch.size());
    of_a = {batch, axes_between(first, rank - 1), {rank - 1}};
    of_b = {batch, {first}, {first + 1}};
  }

  Coordinates of_a;  // and of the result
  Coordinates of_b;
};

Product product_of(const Kernel& kernel, const Axes& axes) {
  const View a = kernel.operand(0);
  const View b = kernel.operand(1);
  const bool quantized = kernel.node.as<op::QuantMatMul>() != nullptr;
  return {.name = quantized ? "int8 matmul" : "matmul",
          .batches = length_of(a.shape(), axes.of_a[0]),
          .rows = length_of(a.shape(), axes.of_a[1]),
          .depth = a.shape().back(),
          .columns = b.shape().back(),
          .a_type = a.dtype,
          .b_type = b.dtype,
          .define_operands =
              [=, &kernel](Shader& shader) {
                read_operand(shader, "a", a, axes.of_a);
                read_operand(shader, "b", with_aligned_rows(b), axes.of_b);
                if (!quantized) return;
                shader.read("a_zero", kernel.operand(2), {axes.of_a[0], axes.of_a[1]});
                shader.read("b_zero", kernel.operand(3), {axes.of_b[0], axes.of_b[2]}, 4);
              },
          .define_store = [=](Shader& shader) { shader.write_result("store", axes.of_a, 4); },
          .halves = a.dtype == DType::F16};
}

/// Integers that are not 32 bits wide are too rare to deserve tiles.
void plan_plain(Kernel& kernel, const Axes& axes, const Product& product) {
  kernel.name = "matmul plain";
  const DType type = product.a_type;
  const auto apply = [&](Opcode opcode, const std::string& a, const std::string& b) {
    return codegen::operation(opcode, type, type, std::array{a, b});
  };
  Shader shader(kernel);
  shader.read("a", kernel.operand(0), axes.of_a);
  shader.read("b", kernel.operand(1), axes.of_b);
  shader.write_result("store", axes.of_a);
  shader.set("next_sum", apply(Opcode::Add, "sum", apply(Opcode::Mul, "left", "right")));
  shader.set_size("batches", product.batches);
  shader.set_size("rows", product.rows);
  shader.set_size("depth", product.depth);
  shader.set_size("columns", product.columns);
  const Dim count = product.batches * product.rows * product.columns;
  shader.dispatch("matmul_plain", ceil_div(count, kPlainThreads), kPlainThreads);
}

void plan(Kernel& kernel) {
  const Axes axes(kernel);
  const Product product = product_of(kernel, axes);
  const bool plain =
      kernel.node.as<op::MatMul>() && !is_float(product.a_type) && size_of(product.a_type) != 4;
  plain ? plan_plain(kernel, axes, product) : plan_product(kernel, product);
}

}  // namespace

extern const KernelType kMatMul = {.plan = plan, .fuses = true};
extern const KernelType kQuantMatMul = {.plan = plan, .fuses = true};

}  // namespace sanderling::webgpu
