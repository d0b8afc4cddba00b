#include <algorithm>
#include <cmath>

#include "onnx/ops/common.h"
#include "onnx/ops/einsum.h"
#include "onnx/ops/indexing.h"

namespace sanderling::onnx {
namespace {

Value scaled(Value x, float factor) {
  if (factor == 1) return x;
  return is_float(x.dtype()) ? x * factor : cast(to_float(x) * factor, x.dtype());
}

Value gemm(Context& node) {
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  // A narrow float might overflow before it is scaled.
  const auto operand = [&](Value x) { return alpha == 1 ? x : widen(x); };
  const auto matrix = [&](int index, const char* transposed) {
    const Value x = operand(index == 0 && node.opset() >= 29 ? node[0] : node.input(index, 2));
    return node.flag(transposed) && x.rank() > 1 ? swap_axes(x, -2, -1) : x;
  };
  Value y = scaled(matmul(matrix(0, "transA"), matrix(1, "transB")), alpha);
  if (node.has(2) && beta != 0) y = y + broadcast(scaled(operand(node[2]), beta), y.shape());
  return cast(y, node[0].dtype());
}

Value grouped_matmul(Context& node) {
  const Value x = node.input(0, 2);
  const Dim groups = node.input(1, 3).dim(0);
  const Value chosen = checked_indices(node.input(2, 2), groups);
  require(decide_equal(chosen.dim(0), x.dim(0)), "each row should have its row of group_indices");
  const Value weights = node.integer("transB", 0) != 0 ? node[1] : swap_axes(node[1], 1, 2);
  std::vector<Value> operands = {broadcast(unsqueeze(x, 1), join({chosen.shape(), {x.dim(1)}})),
                                 weights, cast(chosen, DType::I64)};
  if (node.has(3)) operands.push_back(broadcast(node.input(3, 2), lengths_of(weights, 0, 2)));
  return node.graph().add(op::ExpertMatMul{{.bits = 0, .block = 16}, node.has(3)}, operands);
}

// By Gaussian elimination with partial pivoting, which uses up the matrix.
double determinant_of(double* matrix, int64_t n) {
  double result = 1;
  for (int64_t column = 0; column < n; ++column) {
    double* top = matrix + column * n;
    double* pivot = top;
    for (double* row = top + n; row < matrix + n * n; row += n) {
      if (std::abs(row[column]) > std::abs(pivot[column])) pivot = row;
    }
    if (pivot != top) {
      std::swap_ranges(top, top + n, pivot);
      result = -result;
    }
    if (top[column] == 0) return 0;
    result *= top[column];
    for (double* row = top + n; row < matrix + n * n; row += n) {
      const double factor = row[column] / top[column];
      for (int64_t i = column; i < n; ++i) row[i] -= factor * top[i];
    }
  }
  return result;
}

Tensor determinants(std::span<const Tensor> in) {
  const std::vector<int64_t>& shape = in[0].shape();
  const int64_t n = shape.back();
  Tensor results(DType::F64, {shape.begin(), shape.end() - 2});
  const double* next = in[0].elements<double>().data();
  const Tensor matrix(DType::F64, {results.size() > 0 ? n * n : 0});
  for (double& result : results.elements<double>()) {
    std::copy_n(next, n * n, matrix.elements<double>().data());
    result = determinant_of(matrix.elements<double>().data(), n);
    next += n * n;
  }
  return results;
}

Value determinant(Context& node) {
  const Value x = node[0];
  require(decide_equal(x.dim(-2), x.dim(-1)), "the matrices are not square");
  const TensorType type{DType::F64, lengths_of(x, 0, x.rank() - 2)};
  return cast(host("Det", {cast(x, DType::F64)}, type, determinants), x.dtype());
}

constexpr Operator kRows[] = {
    {"Det", 1, determinant, 1, "On the CPU."},
    {"Einsum",
     {1, kMany},
     [](Context& node) { return einsum(node.string("equation"), node.tensors()); }},
    {"Gemm", {2, 3}, gemm},
    {"GroupedMatMul", {3, 4}, grouped_matmul, 1, "Many rows are multiplied by every group."},
    {"MatMul", 2, [](Context& node) { return matmul(node[0], node[1]); }},
};

}  // namespace

extern const Family kLinearAlgebra{"Linear algebra", "", kRows};

}  // namespace sanderling::onnx
