#include "support/block_product.h"
#include "support/harness.h"

namespace sanderling::test {
namespace {

SUITE_IN_EVERY_SETTING(BlockMatMul);

TEST_P(BlockMatMul, Shapes) {
  const std::vector<BlockProduct> products = {
      {1, 16, 1},    {1, 576, 70},   {3, 100, 13},   {1, 8200, 9},
      {70, 512, 67}, {33, 900, 130}, {600, 40, 300}, {0, 32, 8},
  };
  for (const BlockProduct& product : products) {
    for (const DType type : {F32, F16}) check(product.args(type), product.build());
  }
}

TEST_P(BlockMatMul, WidthsBlocksAndZeroPoints) {
  const std::vector<std::tuple<int, int64_t, DType>> forms = {{2, 16, Undefined}, {2, 64, U8},
                                                              {4, 16, U8},        {4, 128, F32},
                                                              {8, 32, Undefined}, {8, 256, U8}};
  for (const auto& [bits, block, zero_type] : forms) {
    for (const int64_t rows : {2, 70}) {
      const BlockProduct product{rows, 300, 200, bits, block, zero_type};
      check(product.args(F32), product.build());
    }
  }
}

TEST_P(BlockMatMul, MayRoundItsInput) {
  for (const auto& [bits, zero_type] :
       {std::pair(2, U8), {4, Undefined}, {4, U8}, {8, Undefined}}) {
    const BlockProduct product{70, 300, 200, bits, 32, zero_type, true};
    check(product.args(F32), product.build(), kOneInEachStrip);
  }
}

TEST_P(BlockMatMul, RoundingItsInputKeepsANan) {
  const BlockProduct product{70, 300, 200, 4, 32, Undefined, true};
  std::vector<double> input = product.unchanged_by_rounding();
  input[1000] = NAN;
  Args args = product.args(F32);
  args[0] = args[0].values(input);
  check(args, product.build(), kOneInEachStrip);
}

TEST_P(BlockMatMul, AfterANormOrAGate) {
  for (const BlockProduct& product : {BlockProduct{1, 100, 24}, BlockProduct{70, 300, 200}}) {
    Args args = product.args(F32);
    args.push_back(Arg(F32, {product.depth}));
    const auto after = [&](const std::function<Value(Value, Value)>& before) {
      Model model(GetParam(), [&](const Values& in) {
        return product.build()(in[0].graph(), {before(in[0], in[3]), in[1], in[2]});
      });
      model.check(args);
      if (on_gpu()) EXPECT_EQ(model.steps().size(), 1);
    };
    for (const bool center : {false, true}) {
      after([=](Value x, Value gain) {
        return x.graph().add(op::Norm{{1}, center, 1e-5F}, {x}) * gain;
      });
    }
    after([](Value x, Value up) { return x * apply(Opcode::Sigmoid, x) * up; });
  }
}

TEST_P(BlockMatMul, PromptThenDecoding) {
  std::vector<Args> runs;
  for (const int64_t rows : {90, 1, 2, 300, 1}) {
    runs.push_back(BlockProduct{rows, 256, 260}.args(F16));
    runs.back()[0] = runs.back()[0].dynamic({0});
  }
  check_runs(runs, BlockProduct{1, 256, 260}.build());
}

}  // namespace
}  // namespace sanderling::test
