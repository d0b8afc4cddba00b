#include <algorithm>
#include <numeric>

#include "providers/webgpu/shader.h"

namespace sanderling::webgpu {
namespace {

constexpr int kThreads = 256;
constexpr int kMostShares = 8;
/// The loop turns that a thread makes in one dispatch. Drivers cut off shaders that run for long.
constexpr int64_t kTurnsPerDispatch = 30000;

struct Layer {
  explicit Layer(Kernel& kernel)
      : op(kernel.op<op::Recurrent>()),
        lstm(op.cell == op::Recurrent::Lstm),
        gru(op.cell == op::Recurrent::Gru),
        gates(lstm  ? 4
              : gru ? 3
                    : 1),
        units(pin(kernel.operand(2).shape()[1])),
        quads((units + 3) / 4),
        unroll(std::gcd<int64_t>(units, 16)),
        shares(std::clamp<int64_t>(kThreads / (gates * quads), 1,
                                   std::min<int64_t>(kMostShares, units / unroll))),
        batch(kernel.operand(2).shape()[0]),
        memory(kernel.scratch(DType::F32, {batch, 2 + shares * gates, 4 * quads})) {}

  /// An upper bound.
  int64_t turns_per_step() const {
    const int64_t jobs = shares * gates * quads / kThreads + 2;
    return jobs * (units / unroll / shares + 3) + 2 * (units / kThreads + 4);
  }

  const op::Recurrent& op;
  bool lstm, gru;
  int64_t gates, units, quads, unroll, shares;
  Dim batch;
  View memory;
};

/// r as [unit, gate, unit], so that no quad straddles two gates.
View by_gate(View r, const Layer& layer) {
  const Shape strides = r.layout.strides;
  r.layout.shape = {layer.units, layer.gates, layer.units};
  r.layout.strides = {strides[0], strides[1] * layer.units, strides[1]};
  return r;
}

void run_chunk(Kernel& kernel, const Layer& layer, int64_t first_step, int64_t chunk) {
  Shader shader(kernel);
  shader.set("plain", !layer.lstm && !layer.gru);
  shader.set("gru", layer.gru);
  shader.set("lstm", layer.lstm);
  shader.set("resets_first", layer.gru && !layer.op.linear_before_reset);
  shader.set("couple_forget", layer.op.couple_forget);
  shader.set("reverse", layer.op.reverse);
  shader.set("gates", layer.gates);
  shader.set("units", layer.units);
  shader.set("unroll", layer.unroll);
  shader.set("shares", layer.shares);
  shader.set("first_step", shader.uniform(first_step));
  shader.set_size("chunk", chunk);
  shader.set_size("steps", kernel.operand(0).shape()[0]);
  const DType type = kernel.operand(0).dtype;
  for (size_t i = 0; i < layer.op.activations.size(); ++i) {
    shader.define(text("activation{}", i), layer.op.activations[i], {&type, 1});
  }

  shader.read("x", kernel.operand(0), {{0}, {1}, {2}});
  shader.read("r", by_gate(kernel.operand(1), layer), {{0}, {1}, {2}}, 4);
  shader.read("first_state", kernel.operand(2), {{0}, {1}});
  shader.read("lengths", kernel.operand(3), {{0}});
  if (layer.gru) shader.read("bias", kernel.operand(4), {{0}});
  if (layer.lstm) {
    shader.read("first_cell", kernel.operand(4), {{0}, {1}});
    shader.read("peepholes", kernel.operand(5), {{0}});
  }
  shader.set("memory", shader.bind(layer.memory.resource, "f32", Access::Write));
  shader.write("y", kernel.result(0), {{0}, {1}, {2}});
  shader.dispatch("recurrent", layer.batch, kThreads);
}

void plan(Kernel& kernel) {
  const Layer layer(kernel);
  const Dim steps = kernel.operand(0).shape()[0];
  const int64_t chunk = std::max<int64_t>(kTurnsPerDispatch / layer.turns_per_step(), 1);
  // A chunk past the last step does nothing, so one plan serves lengths up to twice as long.
  int64_t covered = chunk;
  while (decide_less(covered, steps)) covered *= 2;
  for (int64_t first = 0; first < covered; first += chunk) run_chunk(kernel, layer, first, chunk);
  kernel.name = "recurrent";

  Shader end(kernel);
  end.set("lstm", layer.lstm);
  end.read("memory", layer.memory, {{0}, {1}, {2}});
  end.write("last_state", kernel.result(1), {{0}, {1}});
  if (layer.lstm) end.write("last_cell", kernel.result(2), {{0}, {1}});
  Slabs({layer.batch, layer.units}, 1).dispatch(end, "recurrent_end");
}

}  // namespace

// An LSTM's steps bind the memory in place of two of its results.
extern const KernelType kRecurrent = {.plan = plan, .extra_bindings = -1};

}  // namespace sanderling::webgpu
