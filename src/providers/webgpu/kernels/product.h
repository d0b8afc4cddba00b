// The matrix product under MatMul, QuantMatMul and Conv, which differ only in how they read their
// operands and store their result.
#pragma once

#include "providers/webgpu/kernels/tiling.h"
#include "providers/webgpu/target.h"

namespace sanderling::webgpu {

/// For each batch, a [rows, depth] times b [depth, columns].
struct Product {
  std::string name;
  Dim batches, rows, depth, columns;
  /// Of the operands. 8-bit integers have zero points, and give I32.
  DType a_type, b_type;
  /// Defines the quads `a(batch, row, k)` and `b(batch, k, column)`, and for 8-bit integers
  /// `a_zero(batch, row)` and the quad `b_zero(batch, column)`.
  std::function<void(Code&)> define_operands;
  /// Defines `store(batch, row, column, quad)`.
  std::function<void(Code&)> define_store;
  /// Whether `a` and `b` give the bits of F16 quads.
  bool halves = false;
  /// Whether `b` is not defined, but what block_codes.wgsl needs. Only matrices take that.
  bool blocked = false;
};

/// Defines a function of quads, which for F16 gives their bits.
void read_operand(Code& code, const std::string& name, const View& view,
                  const Coordinates& coordinates);

/// Gives a template what matrices.wgsl needs.
void use_matrices(Code& code);

void plan_product(Kernel& kernel, const Product& product);
void plan_product(Kernel& kernel, const Product& product, const Tiling& tiling);

/// For a product whose depth several workgroups share: [batch and split, row, column].
Shape partials_shape(const Product& product, int splits);
/// Adds up what the splits left in `partials`, and stores it.
void add_sum_of_splits(Kernel& kernel, const Product& product, const View& partials, int splits);

/// If the view is a whole weight, has each of its rows start on a quad. Else leaves it as it is.
View with_aligned_rows(View view);

}  // namespace sanderling::webgpu
