// How a test describes the arguments of its graph.
#pragma once

#include <optional>
#include <string>

#include "graph/graph.h"
#include "support/array.h"

namespace sanderling::test {

/// How an argument lies in the tensor that is fed for it.
enum class View {
  Dense,
  Transposed,  // the last two axes have changed places
  Rotated,     // the last axis is stored second, as NHWC seen in an NCHW tensor
  Aligned,     // rows start 4 elements into rows that are 8 longer
  Misaligned,  // rows start 1 element into rows that are 3 longer
  Backwards,   // every other element of each row, from its end
  Repeated,    // the first axis is a broadcast
};

/// As in Arg(F32, {3, 5}).between(0, 9).constant().
struct Arg {
  Arg(DType type, Index shape) : dtype(type), shape(std::move(shape)) {}

  /// Uniform, both ends included. By default floats are in [-1, 1], and integers have any value.
  Arg between(double low, double high) const;
  /// These elements, over and over, in place of random ones.
  Arg values(const std::vector<double>& numbers) const;
  Arg scalars(std::vector<Scalar> exact) const;
  /// A weight of the model, and not an input.
  Arg constant() const;
  /// The lengths of these axes are symbols.
  Arg dynamic(const std::vector<int>& axes) const;
  Arg viewed(View how) const;
  /// For where ONNX does not say whether an infinity or a NaN in it meets a zero.
  Arg finite() const;

  /// The tensor to feed, and the argument as a view of it.
  Tensor generate(uint64_t seed) const;
  Value view_of(Value fed) const;
  /// For messages.
  std::string text() const;

  DType dtype;
  Index shape;
  std::optional<std::pair<double, double>> range;
  std::vector<Scalar> pattern;
  bool is_constant = false, is_finite = false;
  uint32_t dynamic_axes = 0;  // of the tensor that is fed
  View view = View::Dense;
};

using Args = std::vector<Arg>;

}  // namespace sanderling::test
