#include "support/block_product.h"
#include "support/harness.h"

namespace sanderling::test {
namespace {

SUITE_IN_EVERY_SETTING(Experts);

TEST_P(Experts, Shapes) {
  const std::vector<ExpertProduct> products = {
      {{1, 16, 1}, 1, false},
      {{4, 100, 13}, 7},
      {{0, 32, 8}, 2},
      {{6, 37, 70, 0}, 5},
      {{230, 300, 130}, 2},
      {{90, 290, 200, 0}, 5, false},
      {{70, 300, 250, 8, 64, U8}, 12},
      {{3, 64, 9, 2, 16, U8}, 3},
      {{1, 32, 4}, 2},
      {{200, 300, 130, 4, 32, U8}, 3},
  };
  for (size_t i = 0; i < products.size(); ++i) {
    check(products[i].args(i % 2 == 0 ? F32 : F16), products[i].build());
  }
}

TEST_P(Experts, MayRoundTheirInput) {
  const ExpertProduct product{{90, 300, 200, 4, 32, Undefined, true}, 3};
  check(product.args(F32), product.build(), kOneInEachStrip);
}

TEST_P(Experts, ThoseThatNoRowChoseHaveNoEffect) {
  for (const int64_t rows : {2, 90}) {
    const ExpertProduct product{{rows, 300, 200, 0}, 3, false};
    Args args = product.args(F32);
    std::vector<double> weights(3 * 300 * 200, 0.25);
    std::fill_n(weights.begin() + 300 * 200, 300 * 200, NAN);
    args[1] = args[1].values(weights);
    args[2] = args[2].values({2, 0, 2});
    check(args, product.build());
  }
}

TEST_P(Experts, BetweenAGateAndAWeight) {
  for (const int64_t rows : {2, 90}) {
    const ExpertProduct product{{rows, 300, 200}, 3, false};
    Model model(GetParam(), [&](const Values& in) {
      Values operands = in;
      operands[0] = in[0] * apply(Opcode::Sigmoid, in[0]);
      return product.build()(in[0].graph(), operands)[0] * slice(in[0], 1, 0, 1);
    });
    model.check(product.args(F32));
    if (on_gpu()) EXPECT_EQ(model.steps().size(), 1);
  }
}

TEST_P(Experts, PromptThenDecoding) {
  std::vector<Args> runs;
  for (const int64_t rows : {120, 2, 300, 2}) {
    runs.push_back(ExpertProduct{{rows, 128, 260}, 4}.args(F32));
    for (const int operand : {0, 3}) runs.back()[operand] = runs.back()[operand].dynamic({0});
  }
  check_runs(runs, ExpertProduct{{1, 128, 260}, 4}.build());
}

}  // namespace
}  // namespace sanderling::test
