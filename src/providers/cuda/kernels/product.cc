#include "providers/cuda/kernels/product.h"

#include <numeric>

#include "codegen/cuda.h"

namespace sanderling::cuda {
namespace {

constexpr int kTile = 64, kThreads = 256;
/// What moves an unsigned byte into the signed range.
constexpr int kByteMiddle = 128;

/// The view as a Gemm takes it, if strides can express that.
std::optional<View> as_matrices(View view, const Shape& shape, bool may_transpose) {
  const std::optional<Layout> layout = reshaped(view.layout, shape);
  if (!layout) return std::nullopt;
  view.layout = *layout;
  Shape& strides = view.layout.strides;
  if (shape[0] == 1) strides[0] = 0;
  for (const int inner : {2, 1}) {
    const int outer = 3 - inner;
    if (inner == 1 && !may_transpose) break;
    if (shape[inner] != 1 && strides[inner] != 1) continue;
    if (shape[outer] != 1 && decide_less(strides[outer], shape[inner])) continue;
    if (decide_less(strides[0], 0)) break;
    strides[inner] = 1;
    if (shape[outer] == 1) strides[outer] = shape[inner];
    return view;
  }
  return std::nullopt;
}

/// Every matrix of the batch starts as aligned as this says.
Array matrices_of(const View& matrices) {
  Array array = array_of(matrices);
  const auto element_bytes = static_cast<int64_t>(size_of(matrices.dtype));
  array.alignment = std::gcd(array.alignment, array.strides[0] * element_bytes);
  return array;
}

}  // namespace

bool call_gemm(Kernel& kernel, const ProductShape& product, const View& a, const View& b,
               const View& y, const Terms& terms) {
  const auto [batches, rows, depth, columns] = product;
  const auto left = as_matrices(a, {batches, rows, depth}, true);
  const auto right = as_matrices(b, {batches, depth, columns}, true);
  const auto result = as_matrices(y, {batches, rows, columns}, false);
  Terms fitted = terms;
  if (terms.residual)
    fitted.residual = as_matrices(*terms.residual, {batches, rows, columns}, false);
  if (terms.bias) fitted.bias->layout = {{columns}, {1}, terms.bias->layout.offset};
  if (!left || !right || !result || (terms.residual && !fitted.residual)) return false;

  return add_call(kernel, fitted.after({*left, *right, *result}), [=] {
    Gemm gemm{matrices_of(*left), matrices_of(*right), matrices_of(*result), {.relu = fitted.relu}};
    gemm.widens = result->dtype != left->dtype;
    if (fitted.residual) gemm.ending.residual = matrices_of(*fitted.residual);
    if (fitted.bias) gemm.ending.bias = array_of(*fitted.bias);
    return gemm;
  });
}

bool plan_gemm(Kernel& kernel, const std::string& name, const ProductShape& product, View a,
               View b) {
  const auto [batches, rows, depth, columns] = product;
  if (!is_float(a.dtype) || !decide_less(0, depth)) return false;
  if (!as_matrices(a, {batches, rows, depth}, true)) a = dense_copy(kernel, a);
  if (!as_matrices(b, {batches, depth, columns}, true)) b = dense_copy(kernel, b);
  return call_product(kernel, "cuBLASLt " + name, a.dtype, [&](const View& y, const Terms& terms) {
    return call_gemm(kernel, product, a, b, y, terms);
  });
}

void dispatch_product(Code& code, const ProductShape& product, DType a, DType b, bool quantized) {
  code.set("quantized", quantized);
  code.set("sum", codegen::cuda_element(quantized ? DType::I32 : a));
  code.set("a_middle", is_signed(a) ? 0 : kByteMiddle);
  code.set("b_middle", is_signed(b) ? 0 : kByteMiddle);
  code.set_size("rows", product.rows);
  code.set_size("depth", product.depth);
  code.set_size("columns", product.columns);
  const Dim tiles = ceil_div(product.rows, kTile) * ceil_div(product.columns, kTile);
  code.dispatch("product", product.batches * tiles, kThreads);
}

}  // namespace sanderling::cuda
