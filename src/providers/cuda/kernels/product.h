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
/// b(batch, k, column) and result(batch, row, column, value).
void dispatch_product(Code& code, const ProductShape& product, DType type);

/// For a `file` that includes product_matrices.cu. `tile_rows` is a multiple of 16.
void dispatch_by_matrices(Code& code, std::string_view file, const ProductShape& product,
                          int tile_rows);
/// The same for 8-bit integers. The code defines a(batch, row, k) and b(batch, column, k) by
/// read_bytes, a_zero(batch, row), b_zero(batch, column), and finish(batch, row, column, quad).
void dispatch_bytes(Code& code, const ProductShape& product, DType a, DType b);
/// Defines a function that gives 16 bytes along the last coordinate, or if it cannot just one.
/// Returns whether it can, and sets `$name_in_pieces` to that.
bool read_bytes(Code& code, const std::string& name, const View& view,
                const Coordinates& coordinates);
/// The same elements. If they are a whole weight, they are rearranged once so that the last axis is
/// the outermost.
View with_columns_first(Kernel& kernel, View view);

}  // namespace sanderling::cuda
