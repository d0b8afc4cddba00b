// Workgroups take each row of the batch through its steps. Small weights are left to one workgroup
// for each row, which takes many steps in a dispatch. Larger ones are spread over the GPU, and then
// each step is a dispatch, since only those let workgroups see each other's work.
#include <algorithm>
#include <bit>

#include "gpu/slabs.h"

namespace sanderling::gpu {
namespace {

/// A thread loads so many rows of the weights at a time.
constexpr int64_t kLoads = 8;

class Planner {
 public:
  explicit Planner(Kernel& kernel)
      : kernel_(kernel),
        op_(kernel.op<op::Recurrent>()),
        lstm_(op_.cell == op::Recurrent::Lstm),
        gru_(op_.cell == op::Recurrent::Gru),
        gates_(lstm_ ? 4 : (gru_ ? 3 : 1)),
        units_(pin(kernel.operand(2).shape()[1])),
        quads_(parts(units_, 4)),
        batch_(kernel.operand(2).shape()[0]) {
    divide_work();
    // For each row: the state twice, one more such vector, and a count for each thread.
    memory_ = kernel.scratch(DType::F32, {batch_, 3 * 4 * quads_ + groups() * threads()});
  }

  void plan() {
    kernel_.name = groups() > 1 ? text("recurrent over {} workgroups", groups()) : "recurrent";
    start();
    take_steps();
  }

 private:
  /// For each row.
  int64_t groups() const { return parts(quads_, own_quads_); }
  int64_t threads() const { return std::max<int64_t>(shares_ * gates_, 4) * own_quads_; }
  /// A GRU that resets its state before it multiplies takes two turns for a step.
  int64_t phases() const { return gru_ && !op_.linear_before_reset ? 2 : 1; }

  void divide_work() {
    constexpr int64_t kSpreadThreads = 256, kMostShares = 32, kMostOwnQuads = 16;
    // What one core draws from the GPU's cache, and what a dispatch waits for before it multiplies.
    constexpr int64_t kBytesPerCycle = 48, kWaitingCycles = 2000;
    const Capabilities& gpu = kernel_.gpu;
    const int64_t rows = typical(batch_);
    const int64_t cycles = units_ * gates_ * units_ *
                           static_cast<int64_t>(size_of(kernel_.operand(1).dtype)) / kBytesPerCycle;
    const bool is_spread = 4 * quads_ > gpu.workgroup_threads ||
                           cycles * parts(rows, gpu.cores) >
                               gpu.dispatch_cycles + kWaitingCycles + cycles * rows / gpu.cores;
    const auto fair_quads =
        static_cast<int64_t>(std::bit_floor<uint64_t>(rows * quads_ / gpu.cores));
    own_quads_ = is_spread ? std::clamp<int64_t>(fair_quads, 2, kMostOwnQuads) : quads_;
    const int64_t most_threads = is_spread ? kSpreadThreads : gpu.workgroup_threads;
    shares_ = std::min({most_threads / (gates_ * own_quads_), parts(units_, kLoads), kMostShares});
  }

  void describe(Code& code) const {
    code.set("lstm", lstm_);
    code.set("units", units_);
    code.set("counts", groups() * threads());
    code.set("memory", code.bind(memory_.resource, "f32", Use::Write));
    code.write("last_state", kernel_.result(1), {{0}, {1}});
    if (lstm_) code.write("last_cell", kernel_.result(2), {{0}, {1}});
  }

  void start() const {
    Code code(kernel_);
    describe(code);
    code.read("first_state", kernel_.operand(2), {{0}, {1}});
    if (lstm_) code.read("first_cell", kernel_.operand(4), {{0}, {1}});
    Slabs({batch_, groups() * threads()}, 1).dispatch(code, "recurrent_start");
  }

  void take_steps() const {
    // Drivers cut off a shader whose loops go round much more often than this.
    constexpr int64_t kMostLoopTurns = 30000;
    const View x = kernel_.operand(0);
    const Dim turns = x.shape()[0] * phases();
    const int64_t most_turns =
        groups() > 1 ? 1 : kMostLoopTurns / (parts(units_, shares_ * kLoads) + 3);
    Code code(kernel_);
    describe(code);
    code.set("gru", gru_);
    code.set("plain", !lstm_ && !gru_);
    code.set("phases", phases());
    code.set("resets_first", phases() > 1);
    code.set("couple_forget", op_.couple_forget);
    code.set("reverse", op_.reverse);
    code.set("gates", gates_);
    code.set("own_quads", own_quads_);
    code.set("shares", shares_);
    code.set("loads", std::min(kLoads, parts(units_, shares_)));
    code.set("is_spread", groups() > 1);
    code.set_size("steps", x.shape()[0]);
    code.set_size("turns", groups() > 1 ? 1 : min(turns, most_turns));
    for (size_t i = 0; i < op_.activations.size(); ++i) {
      code.define(text("activation{}", i), op_.activations[i], {&x.dtype, 1});
    }

    // As [unit, gate, unit], so that no quad straddles two gates.
    View r = kernel_.operand(1);
    const Shape strides = r.layout.strides;
    r.layout = {
        {units_, gates_, units_}, {strides[0], strides[1] * units_, strides[1]}, r.layout.offset};
    code.read("x", x, {{0}, {1}, {2}});
    code.read("r", r, {{0}, {1}, {2}}, 4);
    code.read("lengths", kernel_.operand(3), {{0}});
    if (gru_) code.read("bias", kernel_.operand(4), {{0}});
    if (lstm_) code.read("peepholes", kernel_.operand(5), {{0}});
    code.write("y", kernel_.result(0), {{0}, {1}, {2}});
    code.dispatch("recurrent", batch_ * groups(), static_cast<int>(threads()));
    kernel_.dispatches.back().repeats = ceil_div(turns, most_turns);
  }

  Kernel& kernel_;
  const op::Recurrent& op_;
  bool lstm_, gru_;
  int64_t gates_, units_, quads_;
  Dim batch_;
  /// The quads of units that a workgroup computes, and among how many threads it shares each sum.
  int64_t own_quads_ = 0, shares_ = 0;
  View memory_;
};

void plan(Kernel& kernel) { Planner(kernel).plan(); }

}  // namespace

// An LSTM's steps bind the memory in place of its first state and cell.
extern const KernelType kRecurrent = {.plan = plan, .fuses = false, .extra_bindings = -1};

}  // namespace sanderling::gpu
