#include "gpu/kernels/recurrent.h"

#include <algorithm>
#include <numeric>

#include "providers/webgpu/target.h"

namespace sanderling::webgpu {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kMostShares = 8, kMostUnrolled = 16;
/// The loop turns that a thread makes in one dispatch. Drivers cut off shaders that run for long.
constexpr int64_t kTurnsPerDispatch = 30000;

/// An upper bound: each loop of recurrent.wgsl is given a few turns more than it takes.
int64_t turns_per_step(const Recurrence& layer, int64_t shares, int64_t unroll) {
  const int64_t jobs = shares * layer.gates * layer.quads / kThreads + 2;
  return jobs * (layer.units / unroll / shares + 3) + 2 * (layer.units / kThreads + 4);
}

void plan(Kernel& kernel) {
  const Recurrence layer(kernel);
  const int64_t unroll = std::gcd(layer.units, kMostUnrolled);
  const int64_t shares = layer.shares_for(kThreads, std::min(kMostShares, layer.units / unroll));
  const View memory = layer.make_memory(shares);
  kernel.name = "recurrent";

  const int64_t chunk =
      std::max<int64_t>(kTurnsPerDispatch / turns_per_step(layer, shares, unroll), 1);
  // A chunk past the last step does nothing, so one plan serves lengths up to twice as long.
  int64_t covered = chunk;
  while (decide_less(covered, layer.steps)) covered *= 2;
  for (int64_t first = 0; first < covered; first += chunk) {
    Code code(kernel);
    code.set("unroll", unroll);
    code.set("first_step", code.uniform(first));
    code.set_size("chunk", chunk);
    layer.define(code, memory, shares);
    code.dispatch("recurrent", layer.batch, kThreads);
  }

  Code end(kernel);
  end.read("memory", memory, {{0}, {1}, {2}});
  layer.write_last_states(end);
  Slabs({layer.batch, layer.units}, 1).dispatch(end, "recurrent_end");
}

}  // namespace

// An LSTM's steps bind the memory in place of two of its results.
extern const KernelType kRecurrent = {.plan = plan, .fuses = false, .extra_bindings = -1};

}  // namespace sanderling::webgpu
