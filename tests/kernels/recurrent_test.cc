#include "support/harness.h"

namespace sanderling::test {
namespace {

using enum op::Recurrent::Cell;

SUITE_IN_EVERY_SETTING(Recurrent);

Args layer_args(op::Recurrent::Cell cell, DType type, int64_t steps, int64_t batch, int64_t size) {
  const int64_t width = size * (cell == Lstm ? 4 : cell == Gru ? 3 : 1);
  const int64_t damping = 1 + size / 16;
  const double bound = 1.0 / static_cast<double>(damping);
  const Arg state(type, {batch, size});
  Args args = {Arg(type, {steps, batch, width}),
               Arg(type, {size, width}).between(-bound / 2, bound / 2).constant(), state,
               Arg(I32, {batch}).scalars({steps, (steps + 1) / 2, steps})};
  if (cell == Gru) args.push_back(Arg(type, {size}).constant());
  if (cell == Lstm) args.insert(args.end(), {state, Arg(type, {3 * size}).constant()});
  return args;
}

Build layer(const op::Recurrent& options) {
  return [=](const Values& in) {
    Graph& graph = in[0].graph();
    const auto program = [&](Value (*function)(Value)) {
      return program_of(graph, in[0].dtype(), function);
    };
    // All three differ, so that none can stand in for another.
    op::Recurrent op = options;
    op.activations = {program([](Value x) { return apply(Opcode::Sigmoid, x); }),
                      program([](Value x) { return apply(Opcode::Tanh, minimum(x, 1.5)); }),
                      program([](Value x) { return x / (apply(Opcode::Abs, x) + 1); })};
    op.activations.resize(op.cell == Lstm ? 3 : op.cell == Gru ? 2 : 1);
    return graph.add_all(op, in);
  };
}

TEST_P(Recurrent, Variants) {
  const std::vector<op::Recurrent> variants = {
      {.cell = Plain},
      {.cell = Gru},
      {.cell = Gru, .linear_before_reset = true},
      {.cell = Lstm},
      {.cell = Lstm, .couple_forget = true},
  };
  for (op::Recurrent variant : variants) {
    for (bool reverse : {false, true}) {
      variant.reverse = reverse;
      check(layer_args(variant.cell, reverse ? F16 : F32, 5, 3, 7), layer(variant));
    }
  }
}

TEST_P(Recurrent, Shapes) {
  for (const Index& sizes :
       {Index{1, 1, 1}, {1, 1, 128}, {40, 2, 48}, {3, 2, 300}, {2, 19, 16}, {0, 2, 4}, {3, 0, 4}}) {
    for (auto cell : {Gru, Lstm}) {
      check(layer_args(cell, F32, sizes[0], sizes[1], sizes[2]), layer({.cell = cell}));
    }
  }
}

TEST_P(Recurrent, LargeWeights) {
  for (const auto cell : {Plain, Gru, Lstm}) {
    check(layer_args(cell, F32, 4, 3, 410), layer({.cell = cell, .reverse = true}));
  }
}

TEST_P(Recurrent, ALongChainOfTinyStepsIsLeftToTheCpuIfThatIsAllowed) {
  for (const bool fallback : {false, true}) {
    Model model(GetParam(), layer({.cell = Gru}), {.cpu_fallback = fallback, .disturb = false});
    model.check(layer_args(Gru, F32, 9000, 1, 4));
    EXPECT_EQ(model.steps().back().provider == "cpu", fallback || !on_gpu());
  }
}

TEST_P(Recurrent, Types) {
  for (DType type : float_types()) check(layer_args(Lstm, type, 4, 2, 8), layer({.cell = Lstm}));
}

TEST_P(Recurrent, InContext) {
  check_in_context(layer_args(Lstm, F32, 4, 2, 8), layer({.cell = Lstm}));
}

TEST_P(Recurrent, ChangingShapes) {
  std::vector<Args> runs;
  for (const auto& [steps, batch] : {std::pair(4, 2), {1, 3}, {30, 5}, {4, 2}}) {
    Args args = layer_args(Gru, F32, steps, batch, 12);
    runs.push_back(
        {args[0].dynamic({0, 1}), args[1], args[2].dynamic({0}), args[3].dynamic({0}), args[4]});
  }
  check_runs(runs, layer({.cell = Gru}));
}

}  // namespace
}  // namespace sanderling::test
