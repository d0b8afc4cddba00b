// Arithmetic on tensors of any numeric type, for reports.
#pragma once

#include "sanderling/tensor.h"

namespace sanderling::cli {

double number_at(const Tensor& tensor, int64_t index);
void set_number(const Tensor& tensor, int64_t index, double number);

struct Summary {
  /// Of the finite elements; NaN if there are none.
  double min, max, mean;
  int64_t not_finite;
};
Summary summarise(const Tensor& tensor);

bool is_half(DType dtype);
bool holds_positive_infinity(const Tensor& tensor);

/// The L2 norm of the difference over that of the reference. Infinite if shapes, strings, NaNs or
/// infinities differ.
double relative_difference(const Tensor& actual, const Tensor& reference);
/// Whether the shapes are equal, and no two elements are more than 1 apart.
bool within_one_step(const Tensor& actual, const Tensor& reference);

}  // namespace sanderling::cli
