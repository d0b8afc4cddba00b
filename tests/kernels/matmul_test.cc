#include "support/harness.h"

namespace sanderling::test {
namespace {

SUITE_IN_EVERY_SETTING(MatMul);
SUITE_IN_EVERY_SETTING(QuantMatMul);

struct Sizes {
  int64_t m, k, n;
};

const std::vector<Sizes> kSizes = {
    // Tiny
    {1, 1, 1},
    {3, 5, 7},
    {300, 2, 3},
    {70, 64, 1},
    // One row, or a few
    {1, 256, 260},
    {1, 131, 67},
    {4, 96, 1000},
    // Around the sizes of tiles
    {31, 33, 15},
    {64, 64, 64},
    {65, 17, 129},
    {127, 36, 132},
    {260, 40, 256},
    // Few tiles and a long sum
    {9, 2050, 20},
    {40, 1536, 48},
    // Empty
    {0, 4, 5},
    {4, 0, 5},
    {4, 5, 0},
};

Value product_of(Value a, Value b) { return matmul(a, b); }

TEST_P(MatMul, ByAWeight) {
  for (const auto& [m, k, n] : kSizes) {
    for (DType type : {F32, F16})
      check({Arg(type, {m, k}), Arg(type, {k, n}).constant()}, product_of);
  }
}

TEST_P(MatMul, OfTwoInputs) {
  for (const auto& [m, k, n] : kSizes) check({Arg(F32, {m, k}), Arg(F32, {k, n})}, product_of);
}

TEST_P(MatMul, Batches) {
  const std::vector<std::pair<Index, Index>> cases = {
      {{3, 5, 8}, {8, 12}},       {{2, 3, 17, 16}, {2, 3, 16, 17}},
      {{2, 1, 5, 4}, {3, 4, 6}},  {{5, 7}, {3, 7, 2}},
      {{200, 2, 3}, {200, 3, 2}}, {{4, 1, 64}, {4, 64, 40}},
      {{9}, {2, 9, 4}},           {{2, 4, 9}, {9}},
      {{0, 3, 4}, {0, 4, 2}},
  };
  for (const auto& [a, b] : cases) check({Arg(F32, a), Arg(F32, b)}, product_of);
  check({Arg(F32, {3, 5, 8}), Arg(F32, {3, 8, 6}).constant()}, product_of);
  check({Arg(F32, {5, 8}).constant(), Arg(F32, {3, 8, 6})}, product_of);
}

TEST_P(MatMul, Transposes) {
  for (View a : {View::Dense, View::Transposed}) {
    for (View b : {View::Dense, View::Transposed}) {
      check({Arg(F32, {2, 37, 24}).viewed(a), Arg(F32, {2, 24, 41}).viewed(b)}, product_of);
      check({Arg(F16, {1, 72}).viewed(a), Arg(F16, {72, 44}).viewed(b).constant()}, product_of);
    }
  }
}

TEST_P(MatMul, Types) {
  for (DType type : float_types()) check({Arg(type, {9, 21}), Arg(type, {21, 7})}, product_of);
  for (DType type : {I32, U32, I64}) check({Arg(type, {9, 21}), Arg(type, {21, 7})}, product_of);
}

TEST_P(MatMul, HalvesSumInSingles) {
  const Arg ones = Arg(F16, {8, 4096}).values({1});
  check({ones, Arg(F16, {4096, 8}).between(0.5, 1).constant()}, product_of);
}

TEST_P(MatMul, InContext) {
  check_in_context({Arg(F32, {2, 19, 16}), Arg(F32, {16, 24}).constant()}, product_of);
  check_in_context({Arg(F16, {2, 9, 12}), Arg(F16, {2, 12, 7})}, product_of);
  check_in_context({Arg(F32, {1, 1024}), Arg(F32, {1024, 12}).constant()}, product_of);
}

TEST_P(MatMul, ChangingShapes) {
  std::vector<Args> by_a_weight, of_two_inputs;
  for (int64_t length : {7, 1, 130, 0, 32, 7}) {
    by_a_weight.push_back({Arg(F32, {length, 48}).dynamic({0}), Arg(F32, {48, 40}).constant()});
    const Arg square = Arg(F32, {2, length, length}).dynamic({1, 2});
    of_two_inputs.push_back({square, square});
  }
  check_runs(by_a_weight, product_of);
  check_runs(of_two_inputs, product_of);
}

/// The zero points may be scalars.
Value quantized_product(Value a, Value b, Value a_zero, Value b_zero) {
  Shape rows = a.shape();
  Shape columns = b.shape();
  rows.back() = 1;
  columns[columns.size() - 2] = 1;
  return a.graph().add(op::QuantMatMul{},
                       {a, b, broadcast(a_zero, rows), broadcast(b_zero, columns)});
}

TEST_P(QuantMatMul, ByAWeight) {
  for (const auto& [m, k, n] : kSizes) {
    check({Arg(U8, {m, k}), Arg(I8, {k, n}).constant(), Arg(U8, {}), Arg(I8, {1, n}).constant()},
          quantized_product);
  }
}

TEST_P(QuantMatMul, SignsAndExtremes) {
  for (DType a : {U8, I8}) {
    for (DType b : {U8, I8}) {
      check({Arg(a, {2, 5, 19}), Arg(b, {2, 19, 6}), Arg(a, {2, 5, 1}), Arg(b, {2, 1, 6})},
            quantized_product);
      // Pairs of these products saturate 16 bits.
      check({Arg(a, {5, 64}).scalars({highest_of(a)}),
             Arg(b, {64, 16}).scalars({highest_of(b), lowest_of(b)}).constant(),
             Arg(a, {}).values({0}).constant(), Arg(b, {}).values({0}).constant()},
            quantized_product);
    }
  }
}

TEST_P(QuantMatMul, InContext) {
  check_in_context({Arg(U8, {2, 9, 16}), Arg(I8, {16, 12}).constant(), Arg(U8, {}), Arg(I8, {})},
                   quantized_product);
}

TEST_P(QuantMatMul, ChangingShapes) {
  std::vector<Args> runs;
  for (int64_t rows : {7, 1, 130, 7}) {
    runs.push_back({Arg(U8, {rows, 48}).dynamic({0}), Arg(I8, {48, 40}).constant(), Arg(U8, {}),
                    Arg(I8, {}).constant()});
  }
  check_runs(runs, quantized_product);
}

}  // namespace
}  // namespace sanderling::test
