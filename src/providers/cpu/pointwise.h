// A Program over strided tensors, which are seen as rows and columns.
#pragma once

#include "providers/cpu/interpreter.h"

namespace sanderling::cpu {

struct Rectangle {
  int64_t row, rows, column, columns;
};

class Pointwise {
 public:
  /// `views` are the inputs and then the result. Their last axis is the columns, and the others, of
  /// which there is at least one, number the rows.
  Pointwise(const Program& program, std::vector<View> views);

  int64_t scratch_bytes() const;
  /// `inputs` and `result` point to the tensors' first elements. If `computed` is given, it holds
  /// just this part of input 0, and inputs[0] is not read.
  void run(const Rectangle& part, std::span<std::byte* const> inputs, std::byte* result,
           std::byte* scratch, const Plane* computed = nullptr) const;

 private:
  std::vector<View> views_;
  Lengths element_bytes_;
  Interpreter interpreter_;
};

}  // namespace sanderling::cpu
