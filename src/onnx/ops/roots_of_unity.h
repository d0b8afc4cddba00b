// The tables that Fourier transforms multiply by. Their first axis has the real and the imaginary
// parts, and w stands for exp(-2 pi i / n).
#pragma once

#include "graph/build.h"

namespace sanderling::onnx {

/// [2, rows, parts, columns]: w to the power row * column. Part 1 is that times i.
Value roots_of_unity(Value like, Dim n, Dim rows, Dim parts, Dim columns);
/// [2, n]: w to the power j * j / 2.
Value chirp(Value like, Dim n);

}  // namespace sanderling::onnx
