// MatMul of a vector and a matrix that changes from run to run, and so is not worth packing.
#include "providers/cpu/kernels.h"
#include "providers/cpu/simd/rows.h"

namespace sanderling::cpu {

bool suits_vector_product(const Spec& spec) {
  const View& a = spec.operands[0];
  const View& b = spec.operands[1];
  if (a.dtype != DType::F32 || a.shape.back() == 0 || !a.has_dense_rows()) return false;
  // Longer sums would be rounded worse than a Product's, which takes passes.
  constexpr int64_t kLongestDot = 1 << 15;
  const bool has_dense_columns = b.strides.end()[-2] == 1 && a.shape.back() <= kLongestDot;
  if (b.shape.back() == 1) return has_dense_columns;
  const bool is_one_row = a.count(0, a.rank() - 1) == b.count(0, b.rank() - 2);
  return is_one_row && !(spec.constant_operands & 2) && (b.has_dense_rows() || has_dense_columns);
}

std::unique_ptr<Kernel> make_vector_product(const Spec& spec) {
  constexpr int64_t kColumnsAtOnce = 256;
  const View a = spec.operands[0];
  const View b = spec.operands[1];
  const int64_t depth = a.shape.back();
  const int64_t columns = b.shape.back();
  const int64_t rows = a.count(0, a.rank() - 1);
  const int64_t rows_per_matrix = rows / b.count(0, b.rank() - 2);
  const int64_t parts = divide_up(columns, kColumnsAtOnce);
  const RowKernels* kernels = &row_kernels();
  return kernel_of("vector product", [=](const Call& call) {
    const auto work = [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t row = task / parts;
        const int64_t first = task % parts * kColumnsAtOnce;
        const int64_t count = std::min(kColumnsAtOnce, columns - first);
        const float* vector = call.operand<float>(0) + a.offset_of(row, a.rank() - 1);
        const float* matrix = call.operand<float>(1) + first * b.strides.back() +
                              b.offset_of(row / rows_per_matrix, b.rank() - 2);
        float* result = call.result<float>() + row * columns + first;
        if (columns > 1 && b.has_dense_rows()) {
          kernels->mix_rows({matrix, depth, count, b.strides.end()[-2]}, vector, result);
        } else {
          kernels->dot_rows({matrix, count, depth, b.strides.back()}, vector, 1, result);
        }
      }
    };
    for_ranges(*call.pool, rows * parts, depth * std::min(columns, kColumnsAtOnce) / 4, work);
  });
}

}  // namespace sanderling::cpu
