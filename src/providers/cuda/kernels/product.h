// The two ways to compute a batch of matrix products.
#pragma once

#include "providers/cuda/code.h"
#include "providers/cuda/kernels/ending.h"

namespace sanderling::cuda {

struct Product {
  Dim batches, rows, depth, columns;
};

/// As an Attempt. The views may have any shapes with the right numbers of elements.
bool call_gemm(Kernel& kernel, const Product& product, const View& a, const View& b, const View& y,
               const Terms& terms);
/// Computes the step's result by cuBLASLt, if it can.
bool plan_gemm(Kernel& kernel, const std::string& name, const Product& product, View a, View b);

/// Our own kernel, for what the libraries do not take. The code defines a(batch, row, k),
/// b(batch, k, column) and result(batch, row, column, value); and if `quantized`, a_zero(batch,
/// row) and b_zero(batch, column).
void dispatch_product(Code& code, const Product& product, DType a, DType b, bool quantized);

}  // namespace sanderling::cuda
