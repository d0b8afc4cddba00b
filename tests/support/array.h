// The arrays that the reference computes on: every element is a double or an int64.
#pragma once

#include <functional>
#include <vector>

#include "base/scalar.h"

namespace sanderling::test {

/// A shape, or a position in one.
using Index = std::vector<int64_t>;

/// Visits every position, in row-major order.
void for_each_index(const Index& shape, const std::function<void(const Index&)>& visit);
/// `index` with one entry replaced.
Index with(Index index, int axis, int64_t entry);
Index join(Index front, const Index& back);
/// The entries from `begin` up to, but without, `end`.
Index part(const Index& index, size_t begin, size_t end);

struct Array {
  /// Zeros.
  Array(DType type, Index shape);
  explicit Array(const Tensor& tensor);
  /// Rounds the elements to the type.
  Tensor tensor() const;

  /// Throws if the position is outside the shape.
  size_t offset(const Index& index) const;
  Scalar operator[](const Index& index) const { return elements[offset(index)]; }
  Scalar& operator[](const Index& index) { return elements[offset(index)]; }
  double real(const Index& index) const { return to_real((*this)[index]); }

  DType dtype;
  Index shape;
  std::vector<Scalar> elements;
};

}  // namespace sanderling::test
