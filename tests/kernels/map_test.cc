#include <cmath>

#include "support/harness.h"

namespace sanderling::test {
namespace {

using enum Opcode;
using Numbers = std::vector<double>;

constexpr double kInf = INFINITY;

SUITE_IN_EVERY_SETTING(Map);

/// Relative to each value, but for those near zero.
Tolerance pointwise(DType type) { return {.scale = type == F32 ? 0.05 : 0.01}; }

Arg row_of(DType type, const Numbers& numbers) {
  return Arg(type, {std::ssize(numbers)}).values(numbers);
}

Arg column_of(Arg row) {
  row.shape.push_back(1);
  return row;
}

/// The values of an integer type at which arithmetic goes wrong.
Arg hard_integers(DType type) {
  std::vector<Scalar> values = {0, 1, 2, 3, 7, 8, 31, 32, 33, 63, 64, 100, -1, -2, -7};
  values.insert(values.end(), {lowest_of(type), highest_of(type), highest_of(type) / 3});
  if (bits_of(type) == 64) values.insert(values.end(), {1LL << 32, -(1LL << 31), (1LL << 53) + 1});
  return Arg(type, {std::ssize(values)}).scalars(values);
}

TEST_P(Map, FloatFunctions) {
  const Numbers everywhere = {0,     -0.0, 1e-6, -1e-3, 0.3,  -0.5, 0.5,
                              0.999, 1,    -1,   1.5,   -2.5, 3,    NAN};
  const Numbers large = {7, -7, 11, -20, 45, -45, 80, -80, 100, -100, 6e4, -6e4, kInf, -kInf};
  const Numbers turns = {6.5, -10, 25, kInf};
  const std::vector<std::pair<Opcode, Numbers>> cases = {
      {Abs, large},     {Neg, large},
      {Sign, large},    {Floor, large},
      {Ceil, large},    {Round, large},
      {Sqrt, large},    {Exp, large},
      {Log, large},     {Sin, turns},
      {Cos, turns},     {Tan, turns},
      {Asin, large},    {Acos, large},
      {Atan, large},    {Sinh, large},
      {Cosh, large},    {Tanh, large},
      {Asinh, large},   {Acosh, large},
      {Atanh, large},   {Erf, large},
      {IsNan, large},   {IsInf, large},
      {Sigmoid, large}, {Gelu, {7, -7, 11, -20, 45, -100, 6e4, -6e4, kInf}},
  };
  for (const auto& [opcode, more] : cases) {
    SCOPED_TRACE(name_of(opcode));
    Numbers numbers = everywhere;
    numbers.insert(numbers.end(), more.begin(), more.end());
    const auto build = [=](Value x) { return apply(opcode, x); };
    for (DType type : {F32, F16}) check({row_of(type, numbers)}, build, pointwise(type));
    check({Arg(F32, {1000}).between(-1.5, 1.5)}, build, pointwise(F32));
    if (!on_gpu()) check({row_of(F64, numbers)}, build, pointwise(F64));
  }
}

TEST_P(Map, FloatPairs) {
  const Numbers numbers = {0, 1, -1, 2, -2, 3, -3, 0.5, -0.25, 5.5, -7.25, kInf, -kInf, NAN};
  for (Opcode opcode : {Add, Sub, Mul, Div, Rem, Pow, Min, Max, Equal, Less, LessEqual}) {
    SCOPED_TRACE(name_of(opcode));
    for (DType type : float_types()) {
      const Arg row = row_of(type, numbers);
      check(
          {column_of(row), row}, [=](Value a, Value b) { return apply(opcode, a, b); },
          pointwise(type));
    }
  }
}

TEST_P(Map, PowersWithConstantExponents) {
  const Arg bases = row_of(F32, {0, 1, -1, 0.5, -0.5, 3, -3, 1500, -1500});
  for (double exponent : {0.0, 1.0, 2.0, 3.0, -1.0, -2.0, 0.5, -0.5, 1.5}) {
    SCOPED_TRACE(exponent);
    check({bases}, [=](Value x) { return apply(Pow, x, exponent); }, {.scale = 0});
  }
}

TEST_P(Map, IntegerFunctions) {
  for (DType type : integer_types()) {
    check({hard_integers(type)},
          [](Value x) { return Values{apply(Abs, x), -x, apply(Sign, x), ~x}; });
  }
}

TEST_P(Map, IntegerPairs) {
  for (Opcode opcode : {Add, Sub, Mul, Div, Rem, Pow, Min, Max, And, Or, Xor, ShiftLeft, ShiftRight,
                        Equal, Less, LessEqual}) {
    SCOPED_TRACE(name_of(opcode));
    for (DType type : integer_types()) {
      if (opcode == ShiftRight && is_signed(type)) continue;
      const Arg row = hard_integers(type);
      check({column_of(row), row}, [=](Value a, Value b) { return apply(opcode, a, b); });
    }
  }
}

TEST_P(Map, Logic) {
  const Arg row = row_of(Bool, {0, 1});
  check({column_of(row), row},
        [](Value a, Value b) { return Values{a & b, a | b, apply(Xor, a, b), equal(a, b), ~a}; });
}

TEST_P(Map, CastsBetweenAllTypes) {
  std::vector<DType> types = number_types();
  types.push_back(Bool);
  for (DType from : types) {
    const Arg x = is_float(from) ? row_of(from, {0, -0.0, 0.4, -0.9, 1, 1.5, 2.5, 100.7, 127})
                  : from == Bool ? Arg(Bool, {9})
                                 : hard_integers(from);
    const auto to_every_type = [&](Value value) {
      Values results;
      for (DType to : types) results.push_back(cast(value, to));
      return results;
    };
    check({x}, to_every_type, {.relative = 1.2e-7, .scale = 0});
  }
}

TEST_P(Map, CastsRoundOnceToNearestEven) {
  const Numbers hard = {1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x1p-8, 1 + 0x3p-8, 65504, 65519, 65520,
                        -1e9,        0x1p-14,     0x1p-24,    0x3p-25,    kInf,  NAN};
  for (DType type : {F16, BF16}) {
    check({row_of(F32, hard)}, [=](Value x) { return cast(x, type); }, kExact);
    check({Arg(F32, {999})}, [=](Value x) { return cast(cast(x, type), F32); }, kExact);
  }
  check({row_of(F32, {-3.9, -128, 3e9, -5e12, 0x1p62})}, [](Value x) { return cast(x, I64); });
  check({row_of(F32, {NAN, kInf, -1e-9, 0})}, [](Value x) { return cast(x, Bool); });
}

TEST_P(Map, CastsToBytesWrapAsThoseToInt64Do) {
  const Numbers hard = {-0.9,   -1.5,   255.9,   256,  -129.5, 70001.5, 0x1p31 - 128, -0x1p31,
                        0x1p31, 0x1p63, -0x1p63, 3e38, kInf,   -kInf,   NAN};
  for (DType type : {U8, I8}) check({row_of(F32, hard)}, [=](Value x) { return cast(x, type); });
}

TEST_P(Map, CastsOfRareTypes) {
  for (DType type : {F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F4E2M1, F8E8M0, U4, I4, U2, I2}) {
    const ModelOptions options = {.tolerance = kExact, .cpu_fallback = true};
    const Arg floats = Arg(F32, {67}).between(0.3, 1.9);
    Model(GetParam(), [=](Value x) { return cast(x, type); }, options).check({floats});
    Model(GetParam(), [](Value x) { return cast(x, F32); }, options).check({Arg(type, {67})});
  }
}

TEST_P(Map, Bitcasts) {
  for (const auto& [from, to] : {std::pair(F32, I32), {F32, U32}, {I32, U32}, {I8, U8}, {U8, I8}}) {
    check({Arg(from, {13})}, [=](Value x) { return bitcast(x, to); });
  }
  check({Arg(I32, {13}).between(1e9, 1.1e9)}, [](Value x) { return bitcast(x, F32); }, kExact);
}

TEST_P(Map, SelectBroadcastsThreeWays) {
  const auto build = [](Value mask, Value a, Value b) { return select(mask, a, b); };
  for (DType type : storage_types()) {
    check({Arg(Bool, {3, 1, 1}), Arg(type, {5, 1}), Arg(type, {7})}, build, kExact);
  }
  check({Arg(Bool, {}), Arg(F32, {8}), Arg(F32, {})}, build, kExact);
  check({Arg(Bool, {4, 8}), Arg(F32, {}).constant(), Arg(F32, {8})}, build, kExact);
}

TEST_P(Map, Shapes) {
  const std::vector<std::pair<Index, Index>> cases = {
      {{}, {}},
      {{1}, {}},
      {{0}, {1}},
      {{3, 0, 2}, {2}},
      {{255}, {255}},
      {{1025}, {1}},
      {{70001}, {70001}},
      {{7, 12}, {12}},
      {{7, 12}, {7, 1}},
      {{7, 1}, {1, 13}},
      {{2, 5, 4, 4}, {5, 1, 1}},
      {{2, 1, 3, 1, 2, 1, 3}, {2, 1, 3, 1, 2, 1}},
  };
  for (const auto& [a, b] : cases) {
    for (DType type : {F32, F16, U8}) {
      check({Arg(type, a), Arg(type, b)}, [](Value x, Value y) { return x * y + x; });
    }
  }
}

TEST_P(Map, ChainOverMoreOperandsThanAShaderBinds) {
  check(Args(40, Arg(F32, {3, 5})), [](const Values& terms) {
    Value sum = terms[0];
    for (size_t i = 1; i < terms.size(); ++i) sum = sum + terms[i] * i;
    return sum;
  });
}

TEST_P(Map, InContext) {
  for (DType type : {F32, F16}) {
    check_in_context({Arg(type, {2, 5, 8}), Arg(type, {2, 5, 8})},
                     [](Value a, Value b) { return apply(Tanh, a) - b; });
  }
}

TEST_P(Map, ChangingShapes) {
  const auto run = [](int64_t rows, int64_t columns) {
    return Args{Arg(F32, {rows, columns}).dynamic({0, 1}), Arg(F32, {columns}).dynamic({0})};
  };
  check_runs({run(2, 8), run(3, 7), run(40, 64), run(2, 8)},
             [](Value x, Value row) { return x * row + x.dim(0); });
}

TEST_P(Map, Iota) {
  for (int64_t length : {0, 1, 7, 1030}) {
    for (DType type : {I32, I64, F32}) check({}, [=](Graph& g) { return iota(g, type, length); });
  }
  const auto run = [](int64_t length) { return Args{Arg(I32, {length}).dynamic({0})}; };
  check_runs({run(5), run(1000), run(2)},
             [](Value x) { return x + iota(x.graph(), I32, x.dim(0)); });
}

}  // namespace
}  // namespace sanderling::test
