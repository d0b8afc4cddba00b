#include "providers/cpu/matmul.h"

#include "providers/cpu/kernels.h"

namespace sanderling::cpu {

Product::Problem MatMul::describe(const Spec& spec) {
  const View& a = spec.operands[0];
  const bool quantized = spec.own_operands == 4;
  Problem problem = {
      .depth = a.shape.back(), .a_stride = quantized ? 1 : a.strides.back(), .b = spec.operands[1]};
  View& b = problem.b;
  if (quantized) {
    problem.a_zero = with_merged_rows(spec.operands[2]);
    problem.b_zero = spec.operands[3];
  } else {
    // Neighbouring matrices of a that share their b make one taller product.
    for (int axis = b.rank() - 3; axis >= 0 && (b.strides[axis] == 0 || b.shape[axis] == 1);
         --axis) {
      b.shape[axis] = 1;
    }
  }
  problem.rows = a.count(0, a.rank() - 1) / b.count(0, b.rank() - 2);
  return problem;
}

void MatMul::locate(const Call& call, int64_t matrix, int64_t first_row, int64_t rows,
                    const std::byte** table, std::byte*) const {
  const int64_t size = a_.element_bytes();
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t offset = a_.offset_of(matrix * rows_ + first_row + row, a_.rank() - 1);
    table[row] = call.operands[0] + offset * size;
  }
}

std::unique_ptr<Kernel> make_matmul(const Spec& spec) { return std::make_unique<MatMul>(spec); }

}  // namespace sanderling::cpu
