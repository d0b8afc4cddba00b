// A pass may change rounding and nothing else. These hold the constants that Model::check does not
// disturb, and the sums and ranges that it does not reach.
#include <gmock/gmock.h>

#include <cmath>

#include "graph/quantized.h"
#include "support/harness.h"

namespace sanderling::test {
namespace {

using testing::Contains;

SUITE_IN_EVERY_SETTING(FaithfulPasses);

Value mean(Value x) { return reduce(op::Reduce::Mean, x, {-1}); }
Value root(Value x) { return apply(Opcode::Sqrt, x); }
Value products(Value q, Value k) { return matmul(q, swap_axes(k, -1, -2)); }

void check_attention(Setting setting, const Args& args, const Build& build,
                     Caller caller = Caller::current()) {
  Model model(setting, build);
  model.check(args, caller);
  EXPECT_THAT(model.ops(), Contains("Attention"));
}

TEST_P(FaithfulPasses, AWhereReplacesAScoreAndAnAddDoesNot) {
  for (const int64_t queries : {1, 9}) {
    const Arg q(F32, {2, queries, 4}), v(F32, {2, 4, 4});
    const Arg k = v.values({1, 2, 3, 4, 0, INFINITY, 0, 0, -1, 0, 1, 2, NAN, 0, 0, 0});
    const Arg hidden = Arg(Bool, {4}).values({0, 1});
    for (const double fill : {-3e38, -1e4, double{-INFINITY}}) {
      check_attention(GetParam(), {q, k, v, hidden}, [=](Value q, Value k, Value v, Value hidden) {
        return matmul(softmax(select(hidden, fill, products(q, k) * 0.5 + 0.25) + 1, -1), v);
      });
    }
    const Arg added = Arg(F32, {4}).values({0, -INFINITY});
    check_attention(GetParam(), {q, k, v, added}, [](Value q, Value k, Value v, Value added) {
      return matmul(softmax(products(q, k) + added, -1), v);
    });
  }
}

TEST_P(FaithfulPasses, AQueryThatSeesNothingGivesWhatTheModelSays) {
  for (const int64_t queries : {3, 9}) {
    const Arg q(F32, {2, queries, 4}), k(F32, {2, 5, 4});
    const Args args = {q, k, k, Arg(F32, {queries, 1}).values({0, -INFINITY, NAN})};
    for (const bool clears : {false, true}) {
      const auto build = [=](Value q, Value k, Value v, Value added) {
        const Value weights = softmax(products(q, k) + added, -1);
        return matmul(clears ? select(apply(Opcode::IsNan, weights), 0, weights) : weights, v);
      };
      Model model(GetParam(), build, {.disturb = false});
      model.check(args);
      EXPECT_THAT(model.ops(), Contains("Attention"));
    }
  }
}

TEST_P(FaithfulPasses, Float64ConstantsAreNotRounded) {
  const auto build = [](Value x) {
    return Values{matmul(softmax(products(x, x) / std::sqrt(6.0), -1), x),
                  x / root(mean(x * x) + 0.1)};
  };
  Model(GetParam(), build, {.cpu_fallback = true}).check({Arg(F64, {2, 5, 6})});
}

TEST_P(FaithfulPasses, AnInfiniteScaleIsNotFoldedIntoWeights) {
  const auto build = [](Value x, Value w, Value scale) { return matmul(x, w) * scale; };
  for (const int64_t columns : {4, 600}) {
    check({Arg(F32, {3, 5}), Arg(F32, {5, columns}).constant(),
           Arg(F32, {columns}).values({2, INFINITY, 0, -1}).constant()},
          build);
  }
}

TEST_P(FaithfulPasses, SumsOfDequantizedBytesDoNotWrap) {
  const auto build = [](Value a, Value b) {
    const auto real_of = [](Value x) {
      return dequantize({x, real(x.graph(), F32, 0.5), integer(x.graph(), U8, 0)});
    };
    return matmul(real_of(a), real_of(b));
  };
  for (const int64_t depth : {33000, 40000}) {
    check({Arg(U8, {2, depth}).between(250, 255), Arg(U8, {depth, 3}).between(250, 255).constant()},
          build);
  }
}

TEST_P(FaithfulPasses, LongSumsAreBlocked) {
  // Added one by one, these would be off by some parts in a thousand.
  constexpr int64_t kLength = 600'001;
  const Tolerance tolerance = {3e-4};
  const auto tenths = [](const Index& shape) { return Arg(F32, shape).values({0.1}); };
  const auto convolve = [](Value x, Value w) {
    return x.graph().add(op::Conv{{{pin(w.dim(0))}, {1}, {1}, {1}, {2}}, 1}, {x, w});
  };
  check(
      {tenths({1, kLength}), tenths({kLength, 2})}, [](Value a, Value b) { return matmul(a, b); },
      tolerance);
  check({tenths({1, kLength, 1}), tenths({kLength, 1, 1})}, convolve, tolerance);
  check({tenths({1, 2, kLength / 2}), tenths({2, kLength / 2, 1})}, convolve, tolerance);
  check(
      {Arg(F32, {kLength}).values({0, -2.3, -2.3})}, [](Value x) { return softmax(x, 0); },
      tolerance);
}

/// Holds a float16 graph against the same graph in float32.
void check_as_if_wide(Setting setting, const Args& args, const Build& build) {
  const Build widely = [&](const Values& halves) {
    Values wide;
    for (const Value x : halves) wide.push_back(cast(x, F32));
    return cast(build(halves[0].graph(), wide)[0], F16);
  };
  const Tensor actual = Model(setting, build).run(args)[0];
  const Tensor expected = Model(Setting::Cpu, widely).run(args)[0];
  EXPECT_EQ(difference(actual, expected, {4e-3}), std::nullopt);
}

TEST_P(FaithfulPasses, HalvesKeepFloat32InsideAnyNorm) {
  const std::vector<Build> norms = {
      [](Value x) { return (x - mean(x)) / root(mean((x - mean(x)) * (x - mean(x))) + 1e-12); },
      [](Value x) { return x / (root(mean(x * x)) + 1e-3); },
      [](Value x) { return x / root(reduce(op::Reduce::Sum, x * x, {-1}) / 6 + 1e-3); },
      [](Value x) { return (x - mean(x)) / root(mean(x * x) - mean(x) * mean(x) + 1e-3); },
      [](Value x) { return x / maximum(root(reduce(op::Reduce::Sum, x * x, {-1})), 1e-3); },
      [](Value x) {
        return x * apply(Opcode::Pow, reshape(reshape(mean(x * x), {2}), {2, 1}), -0.5);
      },
  };
  for (const Build& build : norms) {
    check_as_if_wide(GetParam(), {Arg(F16, {2, 6}).values({3, -1, 2400, 7, -300, 20, 9})}, build);
  }
}

TEST_P(FaithfulPasses, HalvesKeepFloat32InANormsResidualSum) {
  const Args args = {Arg(F16, {3, 7}).values({40000, -100, 3000, 7}),
                     Arg(F16, {7}).values({45000, 9})};
  for (const bool center : {false, true}) {
    for (const int64_t axis : {0, 1}) {
      check_as_if_wide(GetParam(), args,
                       [=](Value x, Value skip) { return norm(x + skip, {axis}, center, 1e-5); });
    }
  }
}

}  // namespace
}  // namespace sanderling::test
