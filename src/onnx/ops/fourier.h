#pragma once

#include "graph/build.h"

namespace sanderling::onnx {

/// The first `bins` sums of x[j] * exp(sign * 2 pi i * j * k / n), with no scaling. Takes floats
/// [..., n, 1 or 2] and gives [..., bins, 2]: the last axis has the real and imaginary parts.
Value fourier_transform(Value x, int sign, Dim bins);
Value conjugate(Value x);

}  // namespace sanderling::onnx
