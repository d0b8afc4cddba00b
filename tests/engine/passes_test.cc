// Each case checks the steps that a graph becomes, and its result both fused and unfused.
#include <gmock/gmock.h>

#include <cmath>

#include "graph/quantized.h"
#include "support/harness.h"

namespace sanderling::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

std::vector<std::string> ops_in(Setting setting, const Args& args, const Build& build) {
  Model(setting, build, {.optimize = false}).check(args);
  Model model(setting, build);
  model.check(args);
  return model.ops();
}

SUITE_IN_EVERY_SETTING(Passes);

Arg weights(Index shape) { return Arg(F32, std::move(shape)).constant(); }
Value mean(Value x) { return reduce(op::Reduce::Mean, x, {-1}); }
Value relu(Value x) { return maximum(x, 0); }

/// A 3x3 convolution as ONNX has it: channels first.
Value conv(Value x, Value w) {
  const op::Window window{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {x.dim(2), x.dim(3)}};
  const Value y =
      x.graph().add(op::Conv{window, 1}, {move_axis(x, 1, -1), permute(w, {2, 3, 1, 0})});
  return move_axis(y, -1, 1);
}

Value heads(Value x) { return swap_axes(reshape(x, {x.dim(0), x.dim(1), 2, 16}), 1, 2); }
Value scores(Value q, Value k) { return matmul(heads(q), swap_axes(heads(k), 2, 3)); }
Value attend(Value probabilities, Value v) {
  return reshape(swap_axes(matmul(probabilities, heads(v)), 1, 2), v.shape());
}

/// `start`, `start` + 1, ... along one axis of four.
Value range_along(int axis, Value like, Dim length, int64_t start = 0) {
  Shape shape(4, 1);
  shape[axis] = length;
  return reshape(iota(like.graph(), I64, length) + start, shape);
}

TEST_P(Passes, AMaskThatIsBuiltFromRangesKeepsOnlyItsOwnAxes) {
  const auto build = [](Value mask) {
    const Dim batch = mask.dim(0), keys = mask.dim(1);
    const Value places = range_along(3, mask, keys) + range_along(0, mask, batch) * keys;
    const Value seen = gather(reshape(mask, {batch * keys}), places, 0);
    const Value asks = apply(Opcode::LessEqual, 0, range_along(2, mask, keys));
    return reduce(op::Reduce::Sum, cast(asks & seen, F32), {3});
  };
  EXPECT_THAT(ops_in(GetParam(), {Arg(Bool, {3, 7}).dynamic({0, 1})}, build),
              ElementsAre("And+Cast", "Reduce"));
}

TEST_P(Passes, RangesThatAreNoSliceAreStillGathered) {
  const std::vector<Value (*)(Value)> indices = {
      [](Value x) { return range_along(3, x, x.dim(0) - 2, -1); },
      [](Value x) { return range_along(3, x, floor_div(x.dim(0), 2)) * 2; },
      [](Value x) { return range_along(2, x, x.dim(0) - 4) + range_along(3, x, x.dim(0) - 4); }};
  for (const auto index : indices) {
    const auto build = [=](Value x) {
      return Values{gather(x, index(x), 0), apply(Opcode::LessEqual, 0, index(x))};
    };
    EXPECT_THAT(ops_in(GetParam(), {Arg(F32, {7, 3}).dynamic({0})}, build),
                testing::Contains("Gather"));
  }
}

TEST_P(Passes, ARangeThatOutgrowsItsTableIsRefused) {
  Model model(GetParam(), [](Value table, Value x) {
    return gather(table, range_along(3, x, x.dim(0), 2), 0) * 2;
  });
  const Arg table = weights({6, 3});
  for (const int64_t length : {3, 4}) model.check({table, Arg(F32, {length}).dynamic({0})});
  EXPECT_THAT(model.ops(), ElementsAre("Mul"));
  EXPECT_THROW(model.run({table, Arg(F32, {5}).dynamic({0})}), Error);
}

TEST_P(Passes, MapsFuseAcrossADiamond) {
  const auto silu = [](Value x, Value y) { return (x + y) * apply(Opcode::Sigmoid, x + y); };
  EXPECT_THAT(ops_in(GetParam(), {Arg(F32, {5, 7}), Arg(F32, {7})}, silu),
              ElementsAre("Add+Sigmoid+Mul"));
}

TEST_P(Passes, AValueThatIsReadTwiceIsComputedOnce) {
  const auto build = [](Value x, Value w) {
    const Value y = matmul(x, w);
    return Values{y, relu(y)};
  };
  EXPECT_THAT(ops_in(GetParam(), {Arg(F32, {5, 8}), weights({8, 12})}, build),
              ElementsAre("MatMul", "Max"));
}

TEST_P(Passes, AMapOfManyInputsIsCutToFitTheBindings) {
  const auto sum = [](const Values& x) {
    Value total = x[0];
    for (size_t i = 1; i < x.size(); ++i) total = total + x[i];
    return total;
  };
  EXPECT_LE(ops_in(GetParam(), Args(30, Arg(F32, {3, 5})), sum).size(), 6);
}

TEST_P(Passes, AnEpilogueReachesThroughReshapes) {
  const auto build = [](Value x, Value w, Value bias) {
    const Value y = matmul(reshape(x, {x.dim(0) * x.dim(1), 12}), w);
    return relu(reshape(y, x.shape()) + bias) + x;
  };
  const Args args = {Arg(F32, {2, 5, 12}).dynamic({0, 1}), weights({12, 12}), weights({12})};
  EXPECT_THAT(ops_in(GetParam(), args, build), ElementsAre("MatMul+Add+Max+Add"));
}

TEST_P(Passes, NormsAreRecognised) {
  const auto layer = [](Value x, Value scale) {
    const Value centered = x - mean(x);
    return centered / apply(Opcode::Sqrt, mean(apply(Opcode::Pow, centered, 2)) + 1e-5) * scale;
  };
  const auto rms = [](Value x, Value scale) {
    return scale * (x * (1 / apply(Opcode::Sqrt, mean(x * x) + 1e-6)));
  };
  const Args args = {Arg(F32, {3, 5, 24}).dynamic({1}), weights({24})};
  EXPECT_THAT(ops_in(GetParam(), args, layer), ElementsAre("Norm+Mul"));
  EXPECT_THAT(ops_in(GetParam(), args, rms), ElementsAre("Norm+Mul"));
}

TEST_P(Passes, NumbersAroundAConvolutionFoldIntoIt) {
  const auto ops_around = [&](int64_t size) {
    const auto build = [=](Value x, Value w, Value bias) {
      const op::Window window{{size}, {1}, {1}, {size / 2}, {x.dim(1)}};
      return (x.graph().add(op::Conv{window, 1}, {x * 0.7 + 0.3, w}) + bias) * 1.5 + 0.1;
    };
    return ops_in(GetParam(), {Arg(F32, {2, 9, 5}), weights({size, 5, 6}), weights({6})}, build);
  };
  EXPECT_THAT(ops_around(1), ElementsAre("Conv+Add"));
  EXPECT_THAT(ops_around(3), ElementsAre("Add", "Conv+Add"));
}

TEST_P(Passes, GeluIsRecognisedInAnyOrder) {
  const auto gate = [](Value x) { return apply(Opcode::Erf, x / std::sqrt(2.0)) + 1; };
  const std::vector<Build> forms = {[&](Value x) { return x * gate(x) * 0.5; },
                                    [&](Value x) { return x * 0.5 * gate(x); },
                                    [&](Value x) { return x * (0.5 * gate(x)); }};
  for (const Build& form : forms) {
    EXPECT_THAT(ops_in(GetParam(), {Arg(F32, {37})}, form), ElementsAre("Gelu"));
  }
  const auto other = [&](Value x) { return x * gate(x) * 0.4; };
  EXPECT_THAT(ops_in(GetParam(), {Arg(F32, {37})}, other), ElementsAre(StartsWith("Div+Erf")));
}

TEST_P(Passes, AttentionIsRecognised) {
  const Arg tokens = Arg(F32, {2, 7, 32}).dynamic({0, 1});
  const Args args = {tokens, tokens, tokens, Arg(F32, {2, 1, 1, 7}).dynamic({0, 3})};
  const auto plain = [](Value q, Value k, Value v, Value mask) {
    return attend(softmax(scores(q, k) / 4 + mask, -1), v);
  };
  const auto scaled_early = [](Value q, Value k, Value v, Value mask) {
    const Value weights = softmax(mask + scores(q * 0.5, k * 0.5), -1);
    return attend(select(apply(Opcode::IsNan, weights), 0, weights), v);
  };
  const auto filled = [](Value q, Value k, Value v, Value mask) {
    return attend(softmax(select(less(mask, 0.5), scores(q, k), -3e38), -1), v);
  };
  EXPECT_THAT(ops_in(GetParam(), args, plain), ElementsAre("Attention"));
  EXPECT_THAT(ops_in(GetParam(), args, scaled_early), ElementsAre("Attention"));
  EXPECT_THAT(ops_in(GetParam(), args, filled), ElementsAre("Less", "Select", "Attention"));
}

TEST_P(Passes, SiblingProjectionsMergeAndAreReadInPlace) {
  const auto build = [](const Values& x) {
    const Value q = matmul(x[0], x[1]) + x[4];
    const Value v = matmul(x[0], x[3]) + x[5];
    return attend(softmax(scores(q, matmul(x[0], x[2])), -1), v);
  };
  const Arg w = weights({32, 32}).between(-0.2, 0.2);
  const Args args = {Arg(F32, {2, 7, 32}).dynamic({1}), w, w, w, weights({32}), weights({32})};
  EXPECT_THAT(ops_in(GetParam(), args, build), ElementsAre("MatMul+Add", "Attention"));
}

TEST_P(Passes, SiblingProductsOfBytesMerge) {
  const auto build = [](const Values& x) {
    const auto project = [&](int first) {
      const Value sums = integer_matmul({x[0], x[1], x[2]}, {x[first], x[first + 1], x[first + 2]});
      return cast(sums, F32) * (x[1] * x[first + 1]);
    };
    return (project(3) + x[9]) * project(6);
  };
  const Arg bytes = Arg(I8, {32, 8}).constant();
  const Args args = {Arg(U8, {2, 7, 32}).dynamic({1}),
                     Arg(F32, {}).between(1e-3, 2e-3),
                     Arg(U8, {}),
                     bytes,
                     weights({8}),
                     Arg(I8, {8}).constant(),
                     bytes,
                     weights({}),
                     Arg(I8, {}).constant(),
                     weights({8})};
  const std::vector<std::string> ops = ops_in(GetParam(), args, build);
  EXPECT_THAT(ops, testing::Contains(StartsWith("QuantMatMul+")).Times(1));
  EXPECT_EQ(ops.back(), "Mul");

  Args with_vector_scale = args;
  with_vector_scale[1].shape = {1};
  EXPECT_THAT(ops_in(GetParam(), with_vector_scale, build),
              testing::Contains(StartsWith("QuantMatMul")).Times(1));
}

TEST_P(Passes, AConvolutionalRegionStaysChannelsLastAndFoldsBatchNorm) {
  const auto build = [](const Values& x) {
    const Value first = relu((conv(x[0], x[1]) + x[3]) * x[4] + x[3]);
    const Value second = relu(conv(first, x[2]) + first);
    return reshape(reduce(op::Reduce::Mean, second, {2, 3}), {2, 8});
  };
  const Args args = {Arg(F32, {2, 3, 6, 5}).dynamic({2, 3}), weights({8, 3, 3, 3}),
                     weights({8, 8, 3, 3}), weights({8, 1, 1}), weights({8, 1, 1})};
  std::vector<std::string> ops = ops_in(GetParam(), args, build);
  if (ops[0] == "Copy") ops.erase(ops.begin());  // the image itself, where a kernel needs that
  EXPECT_THAT(ops, ElementsAre("Conv+Add+Max", "Conv+Add+Max", "Reduce"));
}

TEST_P(Passes, PartsOfAConcatAreComputedInPlace) {
  const auto build = [](Value x, Value y) { return concat({relu(x), concat({-y, y * x}, 1)}, 1); };
  EXPECT_THAT(ops_in(GetParam(), {Arg(F32, {3, 5}), Arg(F32, {3, 5})}, build),
              testing::UnorderedElementsAre("Max", "Neg", "Mul"));
}

TEST_P(Passes, ProductsThatMeetEachAddTheirOwnBias) {
  const auto build = [](Value x, Value y, Value w, Value bias) {
    return relu((matmul(x, w) + bias) + (matmul(y, w) + bias));
  };
  const Args args = {Arg(F32, {5, 8}), Arg(F32, {5, 8}), weights({8, 12}), weights({12})};
  EXPECT_THAT(ops_in(GetParam(), args, build), ElementsAre("MatMul+Add", "MatMul+Add+Add+Max"));
}

TEST_P(Passes, AListThatGrowsIsCopiedOnceForEachConcat) {
  const auto build = [](Value x) {
    Values features = {relu(x), -x};
    for (int layer = 0; layer < 4; ++layer) {
      features.push_back(apply(Opcode::Tanh, mean(concat(features, 1))));
    }
    return concat(features, 1);
  };
  const Arg input = Arg(F32, {3, 5}).values({0.3, -0.7, 0.9, 0.1}).dynamic({0});
  EXPECT_THAT(ops_in(GetParam(), {input}, build), testing::Contains("Copy").Times(4));
}

TEST_P(Passes, AGrowingCacheKeepsItsLayout) {
  const auto grow = [](Value past, Value x) { return concat({past, heads(x)}, 2); };
  const Args args = {Arg(F32, {1, 2, 5, 16}).dynamic({2}), Arg(F32, {1, 3, 32}).dynamic({1})};
  EXPECT_THAT(ops_in(GetParam(), args, grow), ElementsAre("Copy", "Copy"));
}

TEST_P(Passes, PermutesSinkPastEveryOpThatAllowsIt) {
  const auto build = [](Value x, Value picks) {
    const Value y = pad(permute(x, {2, 0, 1}), op::Pad::Edge, {1, 0, 2}, {0, 1, 0});
    const Value grouped = reshape(slice(y, 0, 1, 6), {2, 3, 4, 7});
    return Values{norm(grouped, {1, 2}, true, 1e-5F),
                  softmax(y, 1),
                  gather(y, picks, 2),
                  concat({y, relu(y)}, 0),
                  reshape(y, {7, 28}),
                  reshape(y, {28, 7})};
  };
  check({Arg(F32, {3, 5, 6}), Arg(I64, {4}).between(-7, 6)}, build);
}

}  // namespace
}  // namespace sanderling::test
