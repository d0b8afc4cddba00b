#include <algorithm>

#include "providers/cuda/code.h"

namespace sanderling::cuda {
namespace {

constexpr int kThreads = 1024;
constexpr int64_t kMostShares = 16;

void plan(Kernel& kernel) {
  const auto& op = kernel.op<op::Recurrent>();
  const bool lstm = op.cell == op::Recurrent::Lstm, gru = op.cell == op::Recurrent::Gru;
  const View x = kernel.operand(0), state = kernel.operand(2);
  const int64_t gates = lstm ? 4 : gru ? 3 : 1;
  const int64_t units = pin(state.shape()[1]);
  const int64_t quads = (units + 3) / 4;
  const int64_t shares = std::clamp<int64_t>(kThreads / (gates * quads), 1, kMostShares);
  const View memory = kernel.scratch(DType::F32, {state.shape()[0], 2 + shares * gates, 4 * quads});
  // As [unit, gate, unit], so that no quad straddles two gates.
  View r = kernel.operand(1);
  const Shape strides = r.layout.strides;
  r.layout = {{units, gates, units}, {strides[0], strides[1] * units, strides[1]}, r.layout.offset};
  kernel.name = "recurrent";

  Code code(kernel);
  code.set("gru", gru);
  code.set("lstm", lstm);
  code.set("resets_first", gru && !op.linear_before_reset);
  code.set("couple_forget", op.couple_forget);
  code.set("reverse", op.reverse);
  code.set("gates", gates);
  code.set("units", units);
  code.set("shares", shares);
  code.set_size("steps", x.shape()[0]);
  code.set("memory", code.bind(memory.resource));
  for (size_t i = 0; i < op.activations.size(); ++i) {
    code.define(text("activation{}", i), op.activations[i], {&x.dtype, 1});
  }
  code.read("x", x, {{0}, {1}, {2}});
  code.read("r", r, {{0}, {1}, {2}}, 4);
  code.read("first_state", state, {{0}, {1}});
  code.read("lengths", kernel.operand(3), {{0}});
  code.write("y", kernel.result(0), {{0}, {1}, {2}});
  code.write("last_state", kernel.result(1), {{0}, {1}});
  if (gru) code.read("bias", kernel.operand(4), {{0}});
  if (lstm) {
    code.read("first_cell", kernel.operand(4), {{0}, {1}});
    code.read("peepholes", kernel.operand(5), {{0}});
    code.write("last_cell", kernel.result(2), {{0}, {1}});
  }
  code.dispatch("recurrent", state.shape()[0], kThreads);
}

}  // namespace

extern const KernelType kRecurrent = {.plan = plan, .fuses = false};

}  // namespace sanderling::cuda
