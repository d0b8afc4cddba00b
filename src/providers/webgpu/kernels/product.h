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
  /// Defines `a(batch, row, k)` by read_operand, or sets `a_in_quads` if that could not widen, and
  /// `b` by read_weights. For 8-bit integers also `a_zero(batch, row)` and the quad
  /// `b_zero(batch, column)`.
  std::function<void(Code&)> define_operands;
  /// Defines `store(batch, row, column, quad)`.
  std::function<void(Code&)> define_store;
  /// Whether the operands are F16.
  bool halves = false;
  /// Whether `b` is not defined, but what block_weights.wgsl and block_places.wgsl need. Only
  /// matrices take that.
  bool blocked = false;
  /// Whether `a` is long to run and to compile. Matrices would only wait for it.
  bool computes_a = false;
  /// Whether `a` collects a quad from four places.
  bool gathers = false;
  /// Whether `store` leads to Code::write_result without a branch.
  bool rehearses = true;
};

/// Defines a function of quads, which for F16 and bytes gives their bits. If it may widen, it gives
/// a vec4u of bytes, and so it does of halves for matrices.
void read_operand(Code& code, const std::string& name, const View& view,
                  const Coordinates& coordinates, bool may_widen = true);
/// Defines `b(batch, k, column)` likewise, for a view of the operand `whole`. Bytes come as a quad
/// of numbers or, if it sets `b_in_words`, as product_bytes.wgsl says. Such words may hold
/// three bytes of the depth, and a spare one.
void read_weights(Code& code, const View& whole, const View& view, const Coordinates& coordinates,
                  int per_word = 4);
/// Defines the quad `b_zero(batch, column)` for an operand of the kernel, seen as `view`.
void read_weights_zero(Code& code, Value zero, const View& view, const Coordinates& coordinates);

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
