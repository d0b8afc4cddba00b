// The ops that depend on the order of an axis's elements.
#include <cmath>

#include "support/harness.h"

namespace sanderling::test {
namespace {

using op::Combine;

SUITE_IN_EVERY_SETTING(ArgReduce);
SUITE_IN_EVERY_SETTING(Cumulative);
SUITE_IN_EVERY_SETTING(TopK);

const std::vector<std::pair<Index, int>> kAxes = {
    {{1}, 0},        {{4, 1}, 1},      {{301, 3}, 1}, {{3, 257}, 1},
    {{2, 50257}, 1}, {{2, 19, 12}, 1}, {{700, 3}, 0}, {{0, 4}, 1},
};

Build applying(const Op& op) {
  return [=](Value x) { return x.graph().add_all(op, {x}); };
}

std::vector<Args> changing_rows(DType type) {
  std::vector<Args> runs;
  for (const Index& shape : {Index{3, 8}, {2, 5000}, {300, 5}, {3, 8}}) {
    runs.push_back({Arg(type, shape).dynamic({0, 1})});
  }
  return runs;
}

TEST_P(ArgReduce, ShapesAndTies) {
  for (const auto& [shape, axis] : kAxes) {
    check({Arg(F32, shape)}, applying(op::ArgReduce{axis, true, false}));
    for (bool last : {false, true}) {
      check({Arg(I32, shape).between(0, 5)}, applying(op::ArgReduce{axis, last, last}));
    }
  }
}

TEST_P(ArgReduce, Types) {
  for (DType type : number_types()) {
    for (bool largest : {false, true}) {
      check({Arg(type, {3, 70})}, applying(op::ArgReduce{1, largest, !largest}));
    }
  }
  check({Arg(F32, {2, 70}).values({-INFINITY})}, applying(op::ArgReduce{1, true, false}));
  check({Arg(I32, {2, 70}).values({2147483647})}, applying(op::ArgReduce{1, false, true}));
}

TEST_P(ArgReduce, InContext) {
  check_in_context({Arg(F32, {2, 9, 8})}, applying(op::ArgReduce{1, true, false}));
}

TEST_P(ArgReduce, ChangingShapes) {
  check_runs(changing_rows(F32), applying(op::ArgReduce{1, true, false}));
}

TEST_P(Cumulative, Shapes) {
  for (const auto& [shape, axis] : kAxes) {
    check({Arg(F32, shape).between(0, 1)}, applying(op::Cumulative{axis, Combine::Sum}));
    check({Arg(I64, shape)}, applying(op::Cumulative{axis, Combine::Sum}));
  }
  check({Arg(F32, {3, 0})}, applying(op::Cumulative{1, Combine::Sum}));
}

TEST_P(Cumulative, Types) {
  for (DType type : number_types()) {
    check({Arg(type, {3, 301})}, applying(op::Cumulative{1, Combine::Sum}));
    check({Arg(type, {7, 3})}, applying(op::Cumulative{0, Combine::Product}));
  }
}

TEST_P(Cumulative, InContext) {
  check_in_context({Arg(F32, {2, 9, 8})}, applying(op::Cumulative{2, Combine::Sum}));
}

TEST_P(Cumulative, ChangingShapes) {
  check_runs(changing_rows(I32), applying(op::Cumulative{1, Combine::Sum}));
}

TEST_P(TopK, ShapesAndTies) {
  for (const auto& [shape, axis] : kAxes) {
    const int64_t length = shape[axis];
    check({Arg(F32, shape)}, applying(op::TopK{axis, std::min<int64_t>(length, 5), true}), kExact);
    check({Arg(I32, shape).between(-9, 9)}, applying(op::TopK{axis, length, false}));
  }
  for (int64_t k : {0, 1, 300, 1100}) {
    check({Arg(F32, {2, 8400})}, applying(op::TopK{1, k, true}), kExact);
  }
}

TEST_P(TopK, Types) {
  for (DType type : number_types()) {
    for (bool largest : {false, true}) {
      check({Arg(type, {3, 70})}, applying(op::TopK{1, 9, largest}), kExact);
    }
  }
  check({Arg(F32, {9}).values({0, -INFINITY, -0.0, INFINITY})}, applying(op::TopK{0, 9, true}),
        kExact);
}

TEST_P(TopK, InContext) { check_in_context({Arg(F32, {2, 9, 8})}, applying(op::TopK{1, 4, true})); }

TEST_P(TopK, ChangingShapes) {
  check_runs(changing_rows(F32),
             [](Value x) { return x.graph().add_all(op::TopK{1, min(x.dim(1), 100), true}, {x}); });
}

}  // namespace
}  // namespace sanderling::test
