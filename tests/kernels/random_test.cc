#include <algorithm>

#include "support/harness.h"

namespace sanderling::test {
namespace {

SUITE_IN_EVERY_SETTING(Random);

constexpr int64_t kCount = 20011;

Model generator(Setting setting, uint64_t seed) {
  return {setting, [=](Graph& graph) { return graph.add(op::Random{{kCount}, seed}, {}); }};
}

TEST_P(Random, IsUniformAndUncorrelated) {
  const Tensor drawn = generator(GetParam(), 7).run({})[0];
  const std::span<const float> x = drawn.elements<const float>();
  ASSERT_GE(std::ranges::min(x), 0);
  ASSERT_LT(std::ranges::max(x), 1);

  // Pairs of neighbours fall evenly into a 4 by 4 grid: 1,250 in each cell, give or take 34.
  std::vector<int> cells(16);
  for (size_t i = 1; i < x.size(); ++i) ++cells[int(x[i - 1] * 4) * 4 + int(x[i] * 4)];
  for (int count : cells) EXPECT_NEAR(count, 1250, 170);
}

TEST_P(Random, IsAStreamThatTheSeedFixes) {
  Model model = generator(GetParam(), 7);
  const Tensor first = model.run({})[0];
  const Tensor second = model.run({})[0];
  EXPECT_TRUE(difference(second, first));
  EXPECT_TRUE(difference(generator(GetParam(), 8).run({})[0], first));
  EXPECT_TRUE(difference(generator(GetParam(), 7 + (1ULL << 32)).run({})[0], first));

  Model on_cpu = generator(Setting::Cpu, 7);
  EXPECT_EQ(difference(first, on_cpu.run({})[0], kExact), std::nullopt);
  EXPECT_EQ(difference(second, on_cpu.run({})[0], kExact), std::nullopt);
}

}  // namespace
}  // namespace sanderling::test
