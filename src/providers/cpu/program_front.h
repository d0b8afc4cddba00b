// Takes steps off the front of an epilogue, for as long as each is the only reader of the last, so
// that a kernel can do them in its registers.
#pragma once

#include <optional>

#include "graph/program.h"
#include "providers/cpu/view.h"

namespace sanderling::cpu {

class Front {
 public:
  /// A step's other argument, as an input whose rows are evenly spaced.
  struct Input {
    int number;
    int64_t row_stride, column_stride;
  };
  /// (bytes - zero) * scale
  struct Dequantized {
    Input bytes;
    DType type;
    float zero = 0, scale = 1;
  };

  /// `views` are those of the inputs, with the columns last.
  Front(Program program, const std::vector<View>& views);

  DType type() const { return program[value_].type; }
  bool is(Opcode opcode) const { return next_ >= 0 && program[next_].opcode == opcode; }
  bool is_cast_to(DType to) const { return is(Opcode::Cast) && program[next_].type == to; }
  /// Whether nothing is left to do.
  bool is_spent() const;

  // The next step's other argument, if the step is of this opcode.
  std::optional<Input> input_of(Opcode opcode) const;
  std::optional<Dequantized> dequantized_of(Opcode opcode) const;

  /// The next step's result becomes input 0.
  void take();
  /// Takes it if its other argument is a number, which is never NaN.
  bool take_number(Opcode opcode, float& number);

  Program program;

 private:
  const Instruction* other_of(Opcode opcode) const;
  std::optional<Input> as_input(const Instruction* instruction) const;

  const std::vector<View>* views_;
  int value_ = 0, next_ = -1;
};

}  // namespace sanderling::cpu
