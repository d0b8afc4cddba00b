// Each rule is held to finite differences on the reference, and then its graph runs on a provider.
#include "training/gradients/gradients.h"

#include <gmock/gmock.h>

#include <cmath>

#include "graph/quantized.h"
#include "support/harness.h"
#include "support/reference.h"

namespace sanderling::test {
namespace {

using enum Opcode;

/// A sum in which each element has a weight of its own.
Value weighted_sum(Value y) {
  const Value flat = reshape(y, {y.size()});
  const Value weights = apply(Sin, iota(y.graph(), y.dtype(), y.size()) * 0.75 + 1);
  return reduce(op::Reduce::Sum, flat * weights, {0});
}

Values variables_among(const Args& args, const Values& values) {
  Values variables;
  for (size_t i = 0; i < args.size(); ++i) {
    if (is_float(args[i].dtype) && !args[i].is_constant) variables.push_back(values[i]);
  }
  return variables;
}

/// In double, with the same arguments.
void check_slopes(Args args, const Build& build) {
  Constants constants(reference_evaluator());
  Graph graph(constants);
  std::vector<Tensor> inputs;
  Values values;
  for (Arg& arg : args) {
    if (arg.dtype == F32 && !arg.is_constant) arg.dtype = F64;
    inputs.push_back(arg.generate(inputs.size() + 1));
    values.push_back(graph.add(
        op::Input{static_cast<int>(values.size()), {arg.dtype, to_shape(arg.shape)}}, {}));
  }
  const Value loss = weighted_sum(cast(build(graph, values)[0], F64));
  const Values variables = variables_among(args, values);
  graph.outputs = training::gradients(loss, variables);
  const std::vector<Tensor> gradients = run_reference(graph, inputs);

  graph.outputs = {loss};
  constexpr double kStep = 1e-6;
  for (size_t i = 0; i < variables.size(); ++i) {
    const std::span elements = inputs[variables[i].as<op::Input>()->index].elements<double>();
    for (size_t at = 0; at < elements.size(); ++at) {
      const double original = elements[at];
      const auto loss_at = [&](double x) {
        elements[at] = x;
        return run_reference(graph, inputs)[0].elements<double>()[0];
      };
      const double slope = (loss_at(original + kStep) - loss_at(original - kStep)) / (2 * kStep);
      elements[at] = original;
      ASSERT_NEAR(gradients[i].elements<double>()[at], slope, 1e-6 * (1 + std::abs(slope)))
          << "variable " << i << ", element " << at;
    }
  }
}

class Gradients : public SettingTest {
 protected:
  static void check_rule(const Args& args, const Build& build, Caller caller = Caller::current()) {
    const testing::ScopedTrace trace(caller.file_name(), static_cast<int>(caller.line()), "");
    if (!on_gpu()) check_slopes(args, build);
    const auto backward = [&](const Values& x) {
      return training::gradients(weighted_sum(build(x[0].graph(), x)[0]), variables_among(args, x));
    };
    // A gradient is a long chain of roundings, and the weights of the sum are of size 1.
    // It also subtracts like terms, so that beside an outlier little would be left to compare.
    Model(GetParam(), backward, {.tolerance = {1e-4, 1.0}, .disturb = false}).check(args, caller);
  }
};
INSTANTIATE_TEST_SUITE_P(, Gradients, testing::ValuesIn(and_cuda({Setting::Cpu, Setting::WebGpu})),
                         setting_name);

Arg floats(Index shape) { return {F32, std::move(shape)}; }

TEST_P(Gradients, OfOneOperand) {
  for (int code = static_cast<int>(Abs); code <= static_cast<int>(Gelu); ++code) {
    const auto opcode = static_cast<Opcode>(code);
    if (opcode == Not) continue;
    SCOPED_TRACE(name_of(opcode));
    const double shift = opcode == Acosh || opcode == Sqrt || opcode == Log ? 2 : 0;
    check_rule({floats({9}).between(shift - 0.9, shift + 0.9)},
               [=](Value x) { return apply(opcode, x) + x; });
  }
}

TEST_P(Gradients, OfTwoOperandsThatBroadcast) {
  for (const Opcode opcode : {Add, Sub, Mul, Div, Rem, Pow, Min, Max}) {
    SCOPED_TRACE(name_of(opcode));
    check_rule({floats({3, 1, 4}).between(0.5, 3), floats({2, 4}).between(0.5, 3)},
               [=](Value a, Value b) { return apply(opcode, a, b); });
  }
  check_rule({floats({7}), floats({7})},
             [](Value a, Value b) { return select(less(a, b), a * a, b * 3); });
}

TEST_P(Gradients, OfAMapOfSeveralSteps) {
  check_rule({floats({2, 5})}, [](Value x) {
    const Program program =
        program_of(x.graph(), x.dtype(), [](Value t) { return t * apply(Sigmoid, t * 2) + t; });
    return x.graph().add(op::Map{program, x.shape()}, {x});
  });
}

TEST_P(Gradients, OfViews) {
  check_rule({floats({2, 3, 4})}, [](Value x) { return reshape(permute(x, {2, 0, 1}), {6, 4}); });
  check_rule({floats({3, 7})}, [](Value x) { return slice(x, 1, 2, 3) * slice(x, 1, 6, 3, -2); });
  check_rule({floats({2, 3}), floats({2, 1})},
             [](Value a, Value b) { return concat({a, b, a}, 1); });
}

TEST_P(Gradients, OfPads) {
  check_rule({floats({2, 3}), floats({})},
             [](Value x, Value fill) { return pad(x, op::Pad::Fill, {1, 0}, {0, 2}, fill); });
  for (const op::Pad::Mode mode : {op::Pad::Edge, op::Pad::Reflect, op::Pad::Wrap}) {
    check_rule({floats({2, 3})}, [=](Value x) { return pad(x, mode, {1, 5}, {0, 2}); });
  }
}

TEST_P(Gradients, OfIndexing) {
  check_rule({floats({2, 4, 3}), Arg(I64, {2, 3}).values({0, -1, 3, 1, 0, 0})},
             [](Value x, Value indices) { return gather(x, indices, 1); });
  for (const op::Combine combine : {op::Combine::Replace, op::Combine::Sum}) {
    check_rule({floats({4, 3}), Arg(I32, {2}).values({3, 1}), floats({2, 3})},
               [=](const Values& x) { return x[0].graph().add(op::Scatter{combine}, x); });
  }
  check_rule({floats({2, 5, 3})}, [](Value x) { return x.graph().add(op::TopK{1, 2, true}, {x}); });
  check_rule({floats({2, 3}), Arg(I32, {4, 2}).between(0, 2), floats({4, 2}).constant()},
             [](const Values& x) { return x[0].graph().add(op::Resize{1}, x); });
}

TEST_P(Gradients, OfReductions) {
  using enum op::Reduce::Kind;
  for (const op::Reduce::Kind kind : {Sum, Mean, Product, op::Reduce::Min, op::Reduce::Max}) {
    check_rule({floats({2, 3, 2})}, [=](Value x) { return reduce(kind, x, {0, 2}); });
  }
  check_rule({floats({3, 3}).values({2, 0, 3, 0, 4, 0, 1, 2, 3})},
             [](Value x) { return reduce(Product, x, {1}); });
  check_rule({floats({4, 3})},
             [](Value x) { return x.graph().add(op::Cumulative{0, op::Combine::Sum}, {x}); });
}

TEST_P(Gradients, OfNormsAndSoftmax) {
  for (const bool flag : {false, true}) {
    check_rule({floats({3, 2, 4})}, [=](Value x) { return norm(x, {0, 2}, flag, 1e-3F); });
    check_rule({floats({3, 5, 2})}, [=](Value x) { return softmax(x * 3, 1, flag); });
  }
}

TEST_P(Gradients, OfMatrixProducts) {
  for (const Index& b : {Index{4, 5}, {2, 4, 5}, {3, 1, 4, 2}, {4}}) {
    check_rule({floats({2, 3, 4}), floats(b)}, [](Value x, Value w) { return matmul(x, w); });
  }
}

TEST_P(Gradients, OfAttention) {
  const auto attend = [](op::Attention attention) {
    return [=](const Values& x) { return x[0].graph().add(attention, x); };
  };
  const Args grouped = {floats({2, 3, 4, 2}), floats({2, 4, 2, 2}), floats({2, 4, 2, 3})};
  check_rule(grouped, attend({.scale = 0.7F}));
  // The first query sees no key.
  check_rule(grouped, attend({.scale = 0.7F, .causal = true, .causal_offset = -1, .softcap = 1}));
  check_rule({grouped[0], grouped[1], grouped[2], floats({2, 4, 3, 4}), floats({4})},
             attend({.scale = 1, .sinks = true}));
  check_rule({floats({1, 2, 3, 2})}, [](Value x) {
    const Value heads = swap_axes(x, 1, 2);
    return x.graph().add(op::Attention{0.5F}, {heads, heads, heads});
  });
}

TEST_P(Gradients, OfRaggedAttention) {
  const Arg keys = floats({2, 4, 1, 2});
  check_rule({floats({2, 2, 1, 2}), keys, keys}, [](const Values& x) {
    const Value ends = iota(x[0].graph(), I32, 2) + 3;
    return x[0].graph().add(
        op::Attention{.scale = 1, .causal = true, .causal_offset = 2, .ragged = true},
        {x[0], x[1], x[2], ends});
  });
}

TEST_P(Gradients, OfExperts) {
  check_rule({floats({2, 3}), floats({3, 2, 3}), floats({3, 2})}, [](const Values& x) {
    const Value choices = iota(x[0].graph(), I64, 2) * 2;
    return x[0].graph().add(op::ExpertMatMul{{.bits = 0, .block = 16}, true},
                            {x[0], x[1], choices, x[2]});
  });
}

TEST_P(Gradients, OfConvolutions) {
  const auto check_both = [](const Index& x, const Index& w, const op::Window& window,
                             int64_t groups) {
    check_rule({floats(x), floats(w)},
               [&](const Values& in) { return in[0].graph().add(op::Conv{window, groups}, in); });
    check_rule({floats(x), floats(w)}, [&](const Values& in) {
      return in[0].graph().add(op::ConvTranspose{window, groups}, in);
    });
  };
  check_both({2, 4, 5, 2}, {3, 2, 2, 3}, {{3, 2}, {1, 1}, {1, 2}, {1, 0}, {4, 3}}, 1);
  check_both({2, 5, 4, 4}, {3, 3, 2, 6}, {{3, 3}, {2, 1}, {1, 1}, {1, 2}, {3, 5}}, 2);
  check_both({3, 8, 3}, {2, 1, 3}, {{2}, {3}, {2}, {-1}, {2}}, 3);
}

TEST_P(Gradients, OfPools) {
  const op::Window overlapping{{3, 2}, {2, 1}, {1, 2}, {1, 1}, {3, 4}};
  const op::Window plain{{2, 2}, {2, 2}, {1, 1}, {0, 0}, {2, 2}};
  const op::Window padded{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {3, 2}};
  const op::Window with_gaps{{1, 2}, {3, 1}, {1, 1}, {0, 1}, {2, 5}};
  for (const op::Pool::Kind kind : {op::Pool::Max, op::Pool::Mean, op::Pool::Sum}) {
    for (const op::Window& window : {overlapping, plain, padded, with_gaps}) {
      check_rule({floats({2, 5, 4, 3})}, [&](Value x) {
        return x.graph().add(op::Pool{kind, window, {1, 0}, {0, 0}}, {x});
      });
    }
  }
}

TEST_P(Gradients, OfSlicesThatAdjoinOrOverlap) {
  check_rule({floats({2, 7})}, [](Value x) {
    return slice(x, 1, 3, 2) * slice(x, 1, 1, 2) + slice(x, 1, 2, 2) * slice(x, 1, 5, 2) +
           slice(slice(x, 0, 1, 1), 1, 0, 2);
  });
}

TEST_P(Gradients, OfRecurrentLayers) {
  using enum op::Recurrent::Cell;
  for (const op::Recurrent& variant : {op::Recurrent{.cell = Plain, .reverse = true},
                                       {.cell = Gru},
                                       {.cell = Gru, .reverse = true, .linear_before_reset = true},
                                       {.cell = Lstm},
                                       {.cell = Lstm, .reverse = true, .couple_forget = true}}) {
    const int gates = variant.cell == Lstm ? 4 : variant.cell == Gru ? 3 : 1;
    const int64_t width = int64_t{2} * gates;
    Args args = {floats({3, 2, width}), floats({2, width}), floats({2, 2}),
                 Arg(I32, {2}).values({3, 2})};
    if (variant.cell == Gru) args.push_back(floats({2}));
    if (variant.cell == Lstm) args.insert(args.end(), {floats({2, 2}), floats({6})});
    check_rule(args, [&](const Values& x) {
      op::Recurrent layer = variant;
      for (int i = 0; i < std::max(gates - 1, 1); ++i) {
        layer.activations.push_back(program_of(x[0].graph(), x[0].dtype(), [&](Value t) {
          return apply(i == 0 ? Sigmoid : Tanh, t);
        }));
      }
      const Values y = x[0].graph().add_all(layer, x);
      return y[0] + y[1] * y.back();
    });
  }
}

TEST_P(Gradients, PassThroughFrozenBlockWeights) {
  const Args args = {floats({3, 32}), Arg(U8, {5, 2, 8}).constant(), floats({5, 2}).constant()};
  const auto by_blocks = [](const Values& x) {
    return training::gradients(weighted_sum(x[0].graph().add(op::BlockMatMul{4, 16}, x)),
                               {x.data(), 1});
  };
  const auto difference = [&](const Values& x) {
    const Value codes = cast(reshape(fields_of(x[1], 4), {5, 2, 16}), F32);
    const Value w = reshape((codes - 8) * unsqueeze(x[2], 2), {5, 32});
    const Value plain =
        training::gradients(weighted_sum(matmul(x[0], swap_axes(w, 0, 1))), {x.data(), 1})[0];
    return by_blocks(x)[0] - plain;
  };
  const std::vector<Tensor> errors = Model(GetParam(), difference).run(args);
  EXPECT_THAT(errors[0].elements<const float>(), testing::Each(testing::FloatNear(0, 1e-4F)));
}

TEST(GradientGraph, NamesWhatHasNoGradientUnlessItIsFrozen) {
  Constants constants(reference_evaluator());
  Graph graph(constants);
  const Origin origin = {"running", "CumProd"};
  graph.origins = {&origin};
  const Values x = {graph.add(op::Input{0, {F32, {3}}}, {}),
                    graph.add(op::Input{1, {F32, {3}}}, {})};
  const Value frozen = graph.add(op::Cumulative{0, op::Combine::Product}, {x[0]});
  const Value loss = frozen * x[1];
  EXPECT_EQ(training::gradients(loss, {&x[1], 1})[0], frozen);
  EXPECT_THAT(
      [&] { training::gradients(loss, x); },
      testing::ThrowsMessage<Error>(testing::ContainsRegex("'running' .CumProd.*no gradient")));
}

}  // namespace
}  // namespace sanderling::test
