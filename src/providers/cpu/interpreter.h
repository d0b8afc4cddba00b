// Runs a Program a block at a time. Each instruction is a precompiled loop, and its registers fit
// the L1 cache: fusion without a JIT.
#pragma once

#include <optional>

#include "graph/program.h"
#include "providers/cpu/simd/loops.h"
#include "providers/cpu/view.h"

namespace sanderling::cpu {

class Interpreter {
 public:
  /// The most elements in a block.
  static constexpr int64_t kBlock = 1024;

  /// `views` are the inputs and then the result, and only their types matter. Immediates are read
  /// now.
  Interpreter(const Program& program, std::span<const View> views);

  int64_t scratch_bytes() const;
  /// `planes` has one for each of the views.
  void run(const Plane* planes, int64_t rows, int64_t columns, std::byte* scratch) const;

 private:
  struct Operation {
    Opcode opcode;
    DType type;  // of its elements in memory
    int64_t size;
    int arity = 0;
    std::array<int, 3> args = {};  // spare ones repeat the first; for Input, the input's number
    Loop loop = nullptr;           // without one, the elements are evaluated one by one
    std::vector<Link> links;       // or these are applied to args[0]
    bool absorbed = false;         // into the links of its only reader
    int64_t register_offset = 0;
    std::array<Scalar, kChunk> immediate = {};  // a chunk of them
  };

  int translate(const Instruction& instruction, const Program& program, std::span<const int> places,
                std::span<const View> views);
  int compute(Opcode opcode, DType type, std::array<int, 3> args);
  int add(Opcode opcode, DType type, std::array<int, 3> args);
  int add_immediate(DType type, Scalar value);
  int converted(int place, DType type);
  int unpacked(int place);
  int ready_to_round(int place, DType narrow);
  Loop find_loop(Opcode opcode, DType type, DType operand) const;
  std::optional<Link::Kind> link_for(const Operation& operation, int value_arg) const;
  void end_in_bytes(Operation& cast);
  void make_chains();
  void assign_registers();
  void make_table();
  void look_up(Plane from, Plane to, int64_t rows, int64_t columns) const;

  Stream load(const Operation& input, const Plane& plane, int64_t rows, int64_t columns,
              std::byte* spare) const;
  void evaluate_each(const Operation& operation, const Stream* streams, std::byte* result,
                     int64_t count) const;

  const LoopKernels* loops_ = &loop_kernels();
  std::vector<Operation> operations_;
  /// If a byte becomes a byte, and in many steps, what each becomes.
  std::vector<std::byte> table_;
  int result_ = 0;  // the operation that gives it
  int input_count_;
  int64_t register_bytes_ = 0;
};

}  // namespace sanderling::cpu
