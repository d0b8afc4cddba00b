#include <cmath>

#include "graph/quantized.h"
#include "support/harness.h"

namespace sanderling::test {
namespace {

using enum op::Reduce::Kind;

constexpr double kInf = INFINITY;

SUITE_IN_EVERY_SETTING(Reduce);
SUITE_IN_EVERY_SETTING(Norm);
SUITE_IN_EVERY_SETTING(Softmax);

struct Case {
  Index shape, axes;
};

const std::vector<Case> kCases = {
    // Innermost axes
    {{1}, {0}},
    {{5, 1}, {1}},
    {{301, 3}, {1}},
    {{7, 33}, {1}},
    {{2, 9, 384}, {2}},
    {{3, 1025}, {1}},
    {{2, 3, 7, 12}, {2, 3}},
    // Outer axes, as in channels-last pooling and instance normalisation
    {{5, 301}, {0}},
    {{2, 7, 7, 72}, {1, 2}},
    {{2, 300, 3}, {1}},
    // Axes apart, as in channels-last group normalisation
    {{2, 35, 4, 8}, {1, 3}},
    {{3, 2, 5, 2, 3}, {0, 2, 4}},
    // Few and long
    {{70001}, {0}},
    {{2, 40000}, {1}},
    {{1, 9000, 8}, {1}},
    {{1, 5000, 2, 4}, {1, 3}},
    // Nothing to give
    {{0, 5}, {1}},
};

Build reducing(op::Reduce::Kind kind, const Index& axes) {
  return [=](Value x) { return reduce(kind, x, axes); };
}

TEST_P(Reduce, Shapes) {
  for (const auto& [shape, axes] : kCases) {
    check({Arg(F32, shape).between(0, 1)}, reducing(Sum, axes));
    check({Arg(F16, shape).between(0, 99)}, reducing(Mean, axes));
    check({Arg(I32, shape)}, reducing(Max, axes));
  }
}

TEST_P(Reduce, KindsAndTypes) {
  for (auto kind : {Sum, Mean, Product, Min, Max}) {
    SCOPED_TRACE(int{kind});
    for (DType type : number_types()) {
      Arg x(type, {3, 7, 5});
      if (kind == Mean && is_integer(type)) x = x.between(is_signed(type) ? -15 : 0, 15);
      check({x}, reducing(kind, {1}));
    }
    check({Arg(F32, {3, 200}).between(0.9, 1.1)}, reducing(kind, {1}));
    if (kind != Mean) check({Arg(I64, {3, 200})}, reducing(kind, {1}));
  }
  for (auto kind : {Min, Max}) check({Arg(Bool, {23, 2})}, reducing(kind, {1}));
}

TEST_P(Reduce, OfNothing) {
  for (auto kind : {Sum, Product, Min, Max}) {
    for (DType type : {F32, F16, I8, I64}) check({Arg(type, {3, 0, 2})}, reducing(kind, {1}));
  }
}

TEST_P(Reduce, SpecialValues) {
  const std::vector<double> rows = {1, NAN, 2, -kInf, -kInf, -kInf, kInf, 3, 4, NAN, 5, kInf};
  std::vector<double> one_nan(700, 1);
  one_nan[333] = NAN;
  for (auto kind : {Sum, Min, Max}) {
    check({Arg(F32, {4, 3}).values(rows)}, reducing(kind, {1}));
    check({Arg(F32, {1, 700}).values(one_nan)}, reducing(kind, {1}));
  }
}

TEST_P(Reduce, InContext) {
  check_in_context({Arg(F32, {2, 5, 40})}, reducing(Sum, {2}));
  check_in_context({Arg(F16, {2, 40, 8})}, reducing(Mean, {1}));
}

/// Runs whose rows go from few and long to many and short.
std::vector<Args> changing_rows() {
  std::vector<Args> runs;
  for (const Index& shape : {Index{3, 8}, {5, 7}, {2, 30000}, {600, 4}, {3, 200}, {3, 8}}) {
    runs.push_back({Arg(F32, shape).between(0, 1).dynamic({0, 1})});
  }
  return runs;
}

TEST_P(Reduce, ChangingShapes) {
  for (int64_t axis : {0, 1}) check_runs(changing_rows(), reducing(Mean, {axis}));
}

Build normalizing(const Index& axes, bool center = true) {
  return [=](Value x) { return norm(x, axes, center, 1e-5F); };
}

TEST_P(Norm, Shapes) {
  for (const auto& [shape, axes] : kCases) {
    check({Arg(F32, shape)}, normalizing(axes));
    check({Arg(F16, shape)}, normalizing(axes, false));
  }
}

TEST_P(Norm, Types) {
  for (DType type : float_types()) {
    check({Arg(type, {3, 77})}, normalizing({1}));
    check({Arg(type, {3, 64})}, normalizing({1}, false));
  }
}

TEST_P(Norm, LargeMeanAndLargeSquares) {
  for (const auto& [shape, axes] : {Case{{3, 768}, {1}}, {{2, 30000}, {1}}, {{900, 8}, {0}}}) {
    // The mean itself is only good to 1e-5 here, while the mean of squares would leave nothing.
    check({Arg(F32, shape).between(99, 101)}, normalizing(axes), {.relative = 2e-4});
    check({Arg(F16, shape).between(-500, 900)}, normalizing(axes));
  }
  check({Arg(F32, {2, 32}).values({0})}, normalizing({1}));
}

TEST_P(Norm, InContext) {
  check_in_context({Arg(F32, {2, 5, 40})}, normalizing({2}));
  check_in_context({Arg(F16, {2, 40, 8})}, normalizing({1}));
}

TEST_P(Norm, ChangingShapes) { check_runs(changing_rows(), normalizing({1})); }

Build softening(int64_t axis, bool log = false) {
  return [=](Value x) { return softmax(x, axis, log); };
}

TEST_P(Softmax, Shapes) {
  for (const auto& [shape, axes] : kCases) {
    if (axes.size() > 1) continue;
    check({Arg(F32, shape).between(-4, 4)}, softening(axes[0]));
    check({Arg(F16, shape).between(-4, 4)}, softening(axes[0], true));
  }
  check({Arg(F32, {3, 0})}, softening(1));
}

TEST_P(Softmax, Types) {
  for (DType type : float_types()) {
    for (bool log : {false, true}) check({Arg(type, {3, 77})}, softening(1, log));
  }
}

TEST_P(Softmax, ExtremeScores) {
  for (int64_t length : {6, 600, 30000}) {
    for (bool log : {false, true}) {
      const Arg x(F32, {2, length});
      check({x.between(1000, 1010)}, softening(1, log));
      check({x.between(-1010, -1000)}, softening(1, log));
      check({x.values({-kInf, -kInf, 1, -kInf, 2, -kInf})}, softening(1, log));
    }
  }
  check({Arg(F32, {2, 8}).values({-3.4e38})}, softening(1));
}

TEST_P(Softmax, InContext) { check_in_context({Arg(F32, {2, 5, 40})}, softening(2)); }

TEST_P(Softmax, ChangingShapes) { check_runs(changing_rows(), softening(1)); }

SUITE_IN_EVERY_SETTING(Quantize);

Values quantized(Value x) { return x.graph().add_all(op::Quantize{}, {x}); }

TEST_P(Quantize, Shapes) {
  for (const Index& shape : {Index{}, {0, 3}, {7}, {3, 50, 6}, {300, 257}}) {
    check({Arg(F32, shape).between(-1, 3)}, quantized);
  }
  check({Arg(F32, {40, 9}).viewed(View::Transposed)}, quantized);
}

TEST_P(Quantize, RangesWithoutZeroAndOfOnePoint) {
  for (const auto& [low, high] : {std::pair(2, 5), {-5, -2}, {0, 0}}) {
    check({Arg(F32, {33}).between(low, high)}, quantized);
  }
}

TEST_P(Quantize, ChangingShapes) { check_runs(changing_rows(), quantized); }

TEST_P(Quantize, IsOneStepBeforeAProductOnAGpu) {
  Model model(GetParam(),
              [](Value x, Value w, Value scales) {
                const Values q = quantized(x);
                const Value sums = integer_matmul({q[0], q[1], q[2]},
                                                  {w, scales, cast(real(x.graph(), F32, 0), I8)});
                return cast(sums, F32) * (q[1] * scales);
              },
              {.disturb = false});
  model.check({{F32, {20, 48}}, Arg(I8, {48, 24}).constant(), Arg(F32, {24}).constant()});
  if (on_gpu())
    EXPECT_EQ(model.ops(), (std::vector<std::string>{"Quantize", "QuantMatMul+Mul+Cast+Mul"}));
}

}  // namespace
}  // namespace sanderling::test
