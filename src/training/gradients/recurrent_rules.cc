// A recurrent layer is written out step by step, and the tape goes back through that.
#include "base/fail.h"
#include "training/gradients/backward.h"

namespace sanderling::training {
namespace {

constexpr int64_t kMostSteps = 4096;

class Unrolled {
 public:
  Unrolled(const op::Recurrent& layer, std::span<const Value> operands)
      : state(operands[2]),
        cell(layer.cell == op::Recurrent::Lstm ? operands[4] : Value()),
        layer_(layer),
        operands_(operands),
        size_(state.dim(1)) {}

  /// Returns the step's output. A row that is not `active` keeps its state and gives zeros.
  Value step(Value x, Value active) {
    const Value old_cell = cell;
    const Value next = layer_.cell == op::Recurrent::Lstm  ? lstm(x)
                       : layer_.cell == op::Recurrent::Gru ? gru(x)
                                                           : activate(0, x + matmul(state, r()));
    state = select(active, next, state);
    if (cell) cell = select(active, cell, old_cell);
    return select(active, next, 0);
  }

  Value state, cell;

 private:
  Value r() const { return operands_[1]; }
  Value gate(Value all, int first, int count = 1) const {
    return slice(all, -1, size_ * first, size_ * count);
  }
  Value activate(int which, Value x) const {
    return spell_out(layer_.activations[which], {&x, 1}, x.graph(), x.shape()).back();
  }

  Value gru(Value x) const {
    const Value gates = activate(0, gate(x, 0, 2) + matmul(state, gate(r(), 0, 2)));
    const Value update = gate(gates, 0);
    const Value reset = gate(gates, 1);
    const Value bias = operands_[4];
    const Value memory = layer_.linear_before_reset ? reset * (matmul(state, gate(r(), 2)) + bias)
                                                    : matmul(reset * state, gate(r(), 2)) + bias;
    return (1 - update) * activate(1, gate(x, 2) + memory) + update * state;
  }

  Value lstm(Value x) {
    const Value sums = x + matmul(state, r());
    const auto opening = [&](int which) {
      return activate(0, gate(sums, which) + gate(operands_[5], which) * cell);
    };
    const Value input = opening(0);
    cell =
        (layer_.couple_forget ? 1 - input : opening(2)) * cell + input * activate(1, gate(sums, 3));
    return opening(1) * activate(2, cell);
  }

  const op::Recurrent& layer_;
  std::span<const Value> operands_;
  Dim size_;
};

}  // namespace

void differentiate(const op::Recurrent& layer, const Backward& back) {
  const int64_t steps = pin(back.x().dim(0));
  if (steps > kMostSteps) {
    fail(ErrorCode::Unsupported, "{}: a gradient goes back through at most {} steps, not {}",
         describe_origin(back.node), kMostSteps, steps);
  }
  const auto at = [](Value x, int64_t step) { return squeeze(slice(x, 0, step, 1), 0); };
  Unrolled unrolled(layer, back.node.operands);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t step = layer.reverse ? steps - 1 - i : i;
    const Value y = unrolled.step(at(back.x(), step), less(step, unsqueeze(back.x(3), 1)));
    if (back.dy) back.tape.add(y, at(back.dy, step));
  }
  if (back.gradients[1]) back.tape.add(unrolled.state, back.gradients[1]);
  if (unrolled.cell && back.gradients[2]) back.tape.add(unrolled.cell, back.gradients[2]);
}

}  // namespace sanderling::training
