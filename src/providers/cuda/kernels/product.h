// The two ways to compute a batch of matrix products.
#pragma once

#include "gpu/kernels/products.h"
#include "providers/cuda/kernels/ending.h"

namespace sanderling::cuda {

/// As an Attempt. The views may have any shapes with the right numbers of elements.
bool call_gemm(Kernel& kernel, const ProductShape& product, const View& a, const View& b,
               const View& y, const Terms& terms);
/// Computes the step's result by cuBLASLt, if it can.
bool plan_gemm(Kernel& kernel, const std::string& name, const ProductShape& product, View a,
               View b);

/// Our own kernel, for what the libraries do not take. The code defines a(batch, row, k),
/// b(batch, k, column) and result(batch, row, column, value); and if `quantized`, a_zero(batch,
/// row) and b_zero(batch, column).
void dispatch_product(Code& code, const ProductShape& product, DType a, DType b, bool quantized);

}  // namespace sanderling::cuda
