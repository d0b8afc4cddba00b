// Results that a model may cast to a shape or an index, or that IEEE 754 leaves no choice about.
#include <cmath>

#include "support/harness.h"

namespace sanderling::test {
namespace {

using enum Opcode;
using Numbers = std::vector<double>;

SUITE_IN_EVERY_SETTING(Exact);

Arg row_of(const Numbers& numbers) { return Arg(F32, {std::ssize(numbers)}).values(numbers); }

TEST_P(Exact, PowersThatAFloatCanHold) {
  Numbers bases, exponents;
  const auto add = [&](double base, double exponent) {
    if (base >= 0x1p24 && base != std::exp2(std::ilogb(base))) return;
    const double power = std::pow(base, exponent);
    if (!std::isnormal(static_cast<float>(power)) || static_cast<float>(power) != power) return;
    bases.push_back(base);
    exponents.push_back(exponent);
  };
  for (double root = 2; root <= 4096; ++root) {
    for (const double degree : {1, 2, 4, 8}) {
      for (double count = 1; count <= 15; ++count) {
        add(std::pow(root, degree), count / degree);
        add(std::pow(root / 64, degree), count / degree);
      }
    }
  }
  for (double exponent = -126; exponent <= 127; ++exponent) {
    for (const double base : {2.0, -2.0, 0.5, 16.0}) add(base, exponent);
    add(16, exponent / 4);
  }
  check(
      {row_of(bases), row_of(exponents)}, [](Value x, Value y) { return apply(Pow, x, y); },
      kExact);
}

TEST_P(Exact, RootsOfSquaresAndOfCubes) {
  Numbers squares, cubes;
  for (double root = 0; root <= 4096; ++root) squares.push_back(root * root);
  for (double root = 2; root <= 200; ++root) cubes.push_back(root * root * root);
  check(
      {row_of(squares)}, [](Value x) { return Values{apply(Sqrt, x), apply(Pow, x, 0.5)}; },
      kExact);
  // A float's third is a little more than a third.
  check({row_of(cubes)}, [](Value x) { return cast(apply(Pow, x, 1.0F / 3), I32); });
}

TEST_P(Exact, OtherPowersAreOffByOneUnitAtMost) {
  const auto power = [](Value x, Value y) { return apply(Pow, x, y); };
  const Tolerance one_unit = {.relative = 0x1p-23, .scale = 0};
  Model(GetParam(), power, {.tolerance = one_unit, .disturb = false})
      .check({Arg(F32, {5000}).between(0.01, 1000), Arg(F32, {5000}).between(-8, 8)});
}

TEST_P(Exact, LogarithmsOfPowersOfTwoAreTheNearestFloats) {
  Numbers powers;
  for (int exponent = -126; exponent <= 127; ++exponent) powers.push_back(std::exp2(exponent));
  check({row_of(powers)}, [](Value x) { return apply(Log, x); }, kExact);
}

TEST_P(Exact, QuotientsByAConstant) {
  Numbers integers;
  for (int i = -3000; i <= 3000; ++i) integers.push_back(i);
  const auto build = [](Value x) {
    Values quotients;
    for (const int divisor : {3, 7, 10, 41, 255, 4099}) quotients.push_back(x * divisor / divisor);
    return quotients;
  };
  check({row_of(integers)}, build, kExact);
}

TEST_P(Exact, MeansOfEqualIntegers) {
  Numbers integers;
  for (int i = 1; i <= 200; ++i) integers.push_back(i);
  for (const int64_t count : {3, 7, 41}) {
    const auto means = [=](Value x) {
      const op::Window window{{count}, {1}, {1}, {0}, {1}};
      return Values{x.graph().add(op::Pool{op::Pool::Mean, window, {0}, {0}}, {x}),
                    reduce(op::Reduce::Mean, x, {1})};
    };
    check({Arg(F32, {1, count, 200}).values(integers)}, means, kExact);
  }
}

TEST_P(Exact, ConstantsThatACompilerWouldFoldAway) {
  const Numbers hard = {0, -0.0, 1.5, -2, INFINITY, -INFINITY, NAN};
  const auto build = [](Value x) {
    Values results = {x - x, x / x, 1 / (x + 0.0), 1 / (x - 0.0), 1 / (x - -0.0)};
    for (const double number : {0.0, -0.0, double{INFINITY}, double{NAN}}) {
      results.insert(results.end(), {x * number, x / number, number / x, x + number});
    }
    return results;
  };
  for (const DType type : {F32, F16}) check({Arg(type, {7}).values(hard)}, build);
}

}  // namespace
}  // namespace sanderling::test
