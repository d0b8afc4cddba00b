#include "gpu/kernels/recurrent.h"

#include <algorithm>

namespace sanderling::gpu {

Recurrence::Recurrence(Kernel& kernel)
    : kernel(kernel),
      op(kernel.op<op::Recurrent>()),
      lstm(op.cell == op::Recurrent::Lstm),
      gru(op.cell == op::Recurrent::Gru),
      gates(lstm ? 4 : (gru ? 3 : 1)),
      units(pin(kernel.operand(2).shape()[1])),
      quads(parts(units, 4)),
      steps(kernel.operand(0).shape()[0]),
      batch(kernel.operand(2).shape()[0]) {}

int64_t Recurrence::shares_for(int threads, int64_t most) const {
  return std::clamp<int64_t>(threads / (gates * quads), 1, most);
}

View Recurrence::make_memory(int64_t shares) const {
  return kernel.scratch(DType::F32, {batch, 2 + shares * gates, 4 * quads});
}

void Recurrence::define(Code& code, const View& memory, int64_t shares) const {
  code.set("gru", gru);
  code.set("lstm", lstm);
  code.set("plain", !lstm && !gru);
  code.set("resets_first", gru && !op.linear_before_reset);
  code.set("couple_forget", op.couple_forget);
  code.set("reverse", op.reverse);
  code.set("gates", gates);
  code.set("units", units);
  code.set("shares", shares);
  code.set_size("steps", steps);
  const View x = kernel.operand(0);
  for (size_t i = 0; i < op.activations.size(); ++i) {
    code.define(text("activation{}", i), op.activations[i], {&x.dtype, 1});
  }

  // As [unit, gate, unit], so that no quad straddles two gates.
  View r = kernel.operand(1);
  const Shape strides = r.layout.strides;
  r.layout = {{units, gates, units}, {strides[0], strides[1] * units, strides[1]}, r.layout.offset};
  code.read("x", x, {{0}, {1}, {2}});
  code.read("r", r, {{0}, {1}, {2}}, 4);
  code.read("first_state", kernel.operand(2), {{0}, {1}});
  code.read("lengths", kernel.operand(3), {{0}});
  if (gru) code.read("bias", kernel.operand(4), {{0}});
  if (lstm) {
    code.read("first_cell", kernel.operand(4), {{0}, {1}});
    code.read("peepholes", kernel.operand(5), {{0}});
  }
  code.set("memory", code.bind(memory.resource, "f32", Use::Write));
  code.write("y", kernel.result(0), {{0}, {1}, {2}});
}

void Recurrence::write_last_states(Code& code) const {
  code.set("lstm", lstm);
  code.write("last_state", kernel.result(1), {{0}, {1}});
  if (lstm) code.write("last_cell", kernel.result(2), {{0}, {1}});
}

}  // namespace sanderling::gpu
