#include "graph/dim.h"

#include <gtest/gtest.h>

#include <random>

#include "graph/build.h"

namespace sanderling {
namespace {

class Dims : public testing::Test {
 protected:
  bool holds_for(const std::vector<int64_t>& values) {
    symbols.assign(values);
    return symbols.guards().hold();
  }

  Symbols symbols;
  Dim past = symbols.add_length("past", 5);
  Dim seq = symbols.add_length("seq", 3);
  Dim mask = symbols.add_length("mask", 8);
};

TEST_F(Dims, ALongSumStaysShortAndFollowsItsTerms) {
  std::vector<Dim> lengths;
  Dim total = 0;
  for (int i = 0; i < 1000; ++i) total = total + lengths.emplace_back(symbols.add_length("n", 2));
  EXPECT_EQ(total.value(), 2000);
  EXPECT_TRUE(known_less_equal(0, total));
  EXPECT_EQ(total + 3 - total, 3);
  for (const Dim length : lengths) EXPECT_TRUE(decide_equal(length, lengths[0]));
  EXPECT_FALSE(total.is_constant());
  pin(lengths[0]);
  EXPECT_EQ(total, 2000);
}

TEST_F(Dims, EqualExpressionsAreOneExpression) {
  EXPECT_EQ((past + seq) * 2, seq + past + past + seq);
  EXPECT_EQ(floor_div(past * seq * 384, past * 12), seq * 32);
  EXPECT_EQ(floor_div((past + seq) * mask, past + seq), mask);
  EXPECT_EQ(floor_div(seq + 2, 2), floor_div(seq, 2) + 1);
  EXPECT_EQ(min(seq, INT64_MAX), seq);
  EXPECT_EQ(max(seq, INT64_MIN), seq);
  EXPECT_EQ(min(past, seq), min(seq, past));
  EXPECT_TRUE(known_multiple(seq * 8 + 4, 4));
  EXPECT_FALSE(known_multiple(mask, 4));
  EXPECT_EQ((seq * 2 - 1).text(), "2*seq - 1");
}

TEST_F(Dims, ValuesThatCoincideAreNotUnified) {
  EXPECT_NE(mask, past + seq);
  EXPECT_TRUE(holds_for({1, 1, 99}));
}

TEST_F(Dims, WhatBoundsSettleNeedsNoGuard) {
  EXPECT_FALSE(decide_equal(seq, -1));
  EXPECT_TRUE(decide_less(seq, seq + past + 1));
  EXPECT_TRUE(decide_less_equal(min(seq, 512), 512));
  EXPECT_TRUE(holds_for({0, 1000, 0}));
}

TEST_F(Dims, AGuardIsARelationAndNotAValue) {
  EXPECT_TRUE(decide_equal(mask, past + seq));
  EXPECT_EQ(mask - past, seq);
  EXPECT_EQ(mask.text(), "seq + past");
  EXPECT_TRUE(holds_for({100, 1, 101}));
  EXPECT_TRUE(holds_for({0, 7, 7}));
  EXPECT_FALSE(holds_for({100, 1, 100}));
  EXPECT_EQ(symbols.guards().first_failure(), "mask = seq + past");
}

TEST_F(Dims, ACommonFactorDoesNotHideAnEquality) {
  EXPECT_TRUE(decide_equal(mask * 384, (past + seq) * 384));
  EXPECT_EQ(mask, past + seq);
}

TEST_F(Dims, AClampThatDoesNotBiteIsGuardedAway) {
  EXPECT_TRUE(decide_equal(min(seq, 512), seq));
  EXPECT_EQ(min(seq, 512) * 2, seq * 2);
  EXPECT_TRUE(holds_for({0, 512, 0}));
  EXPECT_FALSE(holds_for({0, 513, 0}));
}

TEST_F(Dims, BroadcastingEqualOnesAssumesOnlyEquality) {
  symbols.assign(std::vector<int64_t>{1, 1, 1});
  EXPECT_EQ(broadcast_shapes({past, 1}, {seq, mask}), (Shape{past, mask}));
  EXPECT_TRUE(holds_for({4, 4, 9}));
  EXPECT_FALSE(holds_for({1, 4, 9}));
}

TEST_F(Dims, RecordedGuardsStayApart) {
  const Guards kernel = symbols.record([&] { EXPECT_TRUE(decide_equal(seq, 3)); });
  EXPECT_FALSE(seq.is_constant());
  EXPECT_TRUE(kernel.hold());
  EXPECT_TRUE(holds_for({5, 4, 8}));
  EXPECT_FALSE(kernel.hold());
}

TEST_F(Dims, RepeatedSquaringStaysSmall) {
  Dim power = past + seq + mask;
  uint64_t expected = 16;
  for (int i = 0; i < 40; ++i) {
    power = power * power + 1;
    expected = expected * expected + 1;
  }
  EXPECT_EQ(power.value(), static_cast<int64_t>(expected));
}

int64_t combine(int operation, int64_t a, int64_t b) {
  const int64_t quotient =
      b == 0 ? 0
             : static_cast<int64_t>(std::floor(static_cast<double>(a) / static_cast<double>(b)));
  return std::array{a + b, a - b, a * b, quotient, std::min(a, b), std::max(a, b)}[operation];
}

// Whenever the guards hold, simplified expressions have the values of plain arithmetic.
TEST(DimProperty, SimplifyingKeepsValues) {
  std::mt19937 random(1);
  const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
  int compared = 0;
  for (int trial = 0; trial < 400; ++trial) {
    Symbols symbols;
    std::vector<Dim> dims = {symbols.add_length("a", below(4)),
                             symbols.add_length("b", below(4)),
                             symbols.add_scalar("c", below(7) - 3),
                             2,
                             3,
                             -1};
    std::vector<std::array<int, 3>> steps;
    for (int i = 0; i < 6; ++i) {
      const auto [operation, left, right] =
          steps.emplace_back(std::array{below(6), below(dims.size()), below(dims.size())});
      const Dim a = dims[left];
      const Dim b = dims[right];
      if (operation == 3) decide_equal(b, 0);
      dims.push_back(std::array{a + b, a - b, a * b, b == 0 ? 0 : floor_div(a, b), min(a, b),
                                max(a, b)}[operation]);
      if (below(3) == 0) decide_equal(dims[below(dims.size())], dims[below(dims.size())]);
    }
    for (int run = 0; run < 20; ++run) {
      std::vector<int64_t> values = {below(6), below(6), below(7) - 3};
      symbols.assign(values);
      values.insert(values.end(), {2, 3, -1});
      bool divides_by_zero = false;
      for (const auto& [operation, left, right] : steps) {
        divides_by_zero = divides_by_zero || (operation == 3 && values[right] == 0);
        values.push_back(combine(operation, values[left], values[right]));
      }
      if (!symbols.guards().hold() || divides_by_zero) continue;
      ASSERT_EQ(values_of(dims), values) << "trial " << trial;
      ++compared;
    }
  }
  EXPECT_GT(compared, 2000);
}

}  // namespace
}  // namespace sanderling
