// Holds each opcode on each type against `evaluate`, on every instruction set.
#include "providers/cpu/interpreter.h"

#include "providers/cpu/simd/targets.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <cstring>
#include <random>

namespace sanderling::cpu {
namespace {

using enum Opcode;
using Elements = std::vector<std::byte>;

std::vector<DType> all_types() {
  std::vector<DType> types;
  for (int number = 0; number < 32; ++number) {
    const auto type = static_cast<DType>(number);
    if (is_known(type) && type != DType::String) types.push_back(type);
  }
  return types;
}

void for_each_target(const std::function<void()>& test) {
  const int64_t all = cpu::usable_targets();
  for (int64_t rest = all & HWY_TARGETS; rest != 0; rest &= rest - 1) {
    SCOPED_TRACE(hwy::TargetName(rest & -rest));
    cpu::usable_targets() = rest;
    test();
  }
  cpu::usable_targets() = all;
}

Elements stored(DType type, const std::vector<Scalar>& values) {
  Elements elements(values.size() * size_of(type));
  for (size_t i = 0; i < values.size(); ++i) {
    store_scalar(type, values[i], &elements[i * size_of(type)]);
  }
  return elements;
}

std::vector<Scalar> edge_values(DType type) {
  std::vector<Scalar> values = {lowest_of(type), highest_of(type)};
  for (const double x : {0.0, 0.3, 0.5, 1.0, 2.0, 2.5, 3.0, 7.0, 8.0, 16.0, 33.0, 64.0, 100.0,
                         1e-40, 3e9, 1e19, double{INFINITY}, double{NAN}}) {
    for (const double signed_x : {x, -x}) {
      values.push_back(cast_scalar(from_real(signed_x), DType::F64, type));
    }
  }
  return values;
}

// Every code of a narrow type. For a wide one, what lies at and just beside the ties of others.
std::vector<Scalar> values_to_cast(DType type) {
  std::vector<Scalar> values = edge_values(type);
  for (int code = 0; size_of(type) <= 2 && code < 1 << bits_of(type); code += 1 + code / 4096) {
    values.push_back(load_scalar(type, &code));
  }
  std::mt19937_64 random(bits_of(type));
  for (int i = 0; size_of(type) > 2 && i < 1500; ++i) {
    const auto tie = static_cast<double>(random() % (uint64_t{2} << random() % 26) | 1);
    const int exponent = static_cast<int>(random() % 80) - (is_float(type) ? 45 : 15);
    const double x = std::ldexp(i % 2 == 0 ? tie : -tie, i % 50 == 0 ? -150 : exponent);
    uint64_t code = 0;
    store_scalar(type, cast_scalar(from_real(x), DType::F64, type), &code);
    code += i % 3 - 1;
    values.push_back(load_scalar(type, &code));
  }
  return values;
}

std::vector<Scalar> run(Opcode opcode, DType result, const std::vector<DType>& types,
                        const std::vector<std::vector<Scalar>>& arguments) {
  const int64_t count = std::ssize(arguments[0]);
  Program program;
  std::vector<View> views;
  std::vector<Elements> memory;
  for (int i = 0; i < std::ssize(types); ++i) {
    program.push_back({Input, types[i], {}, i});
    views.push_back({types[i]});
    memory.push_back(stored(types[i], arguments[i]));
  }
  program.push_back({opcode, result, {0, 1, 2}});
  views.push_back({result});
  memory.emplace_back(count * size_of(result));

  const Interpreter interpreter(program, views);
  Elements scratch(interpreter.scratch_bytes());
  for (int64_t first = 0; first < count; first += Interpreter::kBlock) {
    std::vector<Plane> planes;
    for (size_t i = 0; i < views.size(); ++i) {
      const int64_t size = views[i].element_bytes();
      planes.push_back({&memory[i][first * size], 0, size});
    }
    interpreter.run(planes.data(), 1, std::min(Interpreter::kBlock, count - first), scratch.data());
  }
  std::vector<Scalar> results(count);
  for (int64_t i = 0; i < count; ++i) {
    const std::byte* element = &memory.back()[i * size_of(result)];
    results[i] = load_scalar(result, element);
    if (bits_of(result) < 8 || result == DType::Bool) {
      EXPECT_EQ(*element, stored(result, {results[i]})[0]) << "a byte has stray bits";
    }
  }
  return results;
}

// Polynomials stand in for these, so they may be a few roundings off.
bool is_approximated(Opcode opcode, DType type) {
  return type == DType::F64 ? opcode == Tanh : opcode == Pow || (opcode >= Exp && opcode <= Gelu);
}

bool agree(Opcode opcode, DType type, Scalar actual, Scalar expected) {
  if (actual == expected || !is_float(type)) return actual == expected;
  const double a = to_real(actual), b = to_real(expected);
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  if (opcode == Min || opcode == Max) return a == b;  // either zero may win
  if (!is_approximated(opcode, type) || std::isinf(b)) return false;
  return std::abs(a - b) <= (type == DType::F64 ? 1e-15 : 5e-7) * std::max(std::abs(b), 0.5);
}

void check(Opcode opcode, DType result, const std::vector<DType>& types,
           std::vector<std::vector<Scalar>> arguments) {
  const std::vector<Scalar> actual = run(opcode, result, types, arguments);
  arguments.resize(3, arguments[0]);
  for (size_t i = 0; i < actual.size(); ++i) {
    const Scalar expected = cast_scalar(
        evaluate(opcode, result, types[0], arguments[0][i], arguments[1][i], arguments[2][i]),
        result, result);
    if (agree(opcode, result, actual[i], expected)) continue;
    ADD_FAILURE() << name_of(opcode) << " from " << name_of(types.back()) << " to "
                  << name_of(result) << std::hex << " of " << arguments[0][i] << " and "
                  << arguments[1][i] << " gives " << actual[i] << ", not " << expected;
    return;
  }
}

bool takes(Opcode opcode, DType type) {
  if (opcode >= Floor && opcode <= IsInf) return is_float(type);
  if (opcode == Not || (opcode >= And && opcode <= Xor)) return !is_float(type);
  if (opcode == ShiftLeft) return is_integer(type);
  return opcode != ShiftRight || (is_integer(type) && !is_signed(type));
}

TEST(Interpreter, ComputesEveryOpcodeOnEveryType) {
  for_each_target([] {
    for (const DType type : all_types()) {
      const std::vector<Scalar> edges = edge_values(type);
      std::vector<Scalar> a, b, conditions;
      for (const Scalar x : edges) {
        a.insert(a.end(), edges.size(), x);
        b.insert(b.end(), edges.begin(), edges.end());
      }
      for (size_t i = 0; i < a.size(); ++i) conditions.push_back(i % 3 == 0);
      check(Select, type, {DType::Bool, type, type}, {conditions, a, b});
      for (int number = static_cast<int>(Abs); number < static_cast<int>(Select); ++number) {
        const auto opcode = static_cast<Opcode>(number);
        if (!takes(opcode, type)) continue;
        const bool tests = opcode == IsNan || opcode == IsInf || opcode >= Equal;
        // A narrow float would magnify the last bit of an approximation.
        if (!tests && is_narrow_float(type) && is_approximated(opcode, type)) continue;
        if (arity_of(opcode) == 1) check(opcode, tests ? DType::Bool : type, {type}, {a});
        if (arity_of(opcode) == 2) check(opcode, tests ? DType::Bool : type, {type, type}, {a, b});
      }
    }
  });
}

TEST(Interpreter, CastsEveryTypeToEveryOther) {
  for_each_target([] {
    for (const DType from : all_types()) {
      const std::vector<Scalar> values = values_to_cast(from);
      for (const DType to : all_types()) check(Cast, to, {from}, {values});
    }
  });
}

// Such results are cast to shapes and indices.
TEST(Interpreter, GivesWholeResultsExactly) {
  struct Case {
    Opcode opcode;
    double a, b, expected;
  };
  std::vector<Case> cases = {{Exp, 0, 0, 1},  {Log, 1, 0, 0},  {Cos, 0, 0, 1},
                             {Cosh, 0, 0, 1}, {Acos, 1, 0, 0}, {Acosh, 1, 0, 0}};
  for (int whole = 1; whole < 250; ++whole) {
    const double n = whole;
    cases.insert(cases.end(), {{Sqrt, n * n, 0, n},
                               {Div, n * 49, 49, n},
                               {Pow, n * n, 0.5, n},
                               {Pow, n, 2, n * n},
                               {Pow, -n, 3, -n * n * n},
                               {Pow, 2, n - 125, std::ldexp(1, whole - 125)}});
  }
  for_each_target([&] {
    for (const DType type : {DType::F32, DType::F64}) {
      for (const auto& [opcode, a, b, expected] : cases) {
        const std::vector<DType> types(arity_of(opcode), type);
        const Scalar result = run(opcode, type, types, {{from_real(a)}, {from_real(b)}})[0];
        EXPECT_EQ(to_real(result), expected) << name_of(opcode) << " of " << a << " and " << b;
      }
    }
  });
}

// As in floor(log(x) / log(2)), which picks the level of a feature pyramid.
TEST(Interpreter, RoundsTheLogarithmsOfPowersCorrectly) {
  std::vector<Scalar> powers;
  for (int n = -126; n < 128; ++n) powers.push_back(from_real(std::ldexp(1, n)));
  for (int n = 1; n <= 10; ++n) powers.push_back(from_real(std::pow(10, n)));
  for_each_target([&] {
    const std::vector<Scalar> results = run(Log, DType::F32, {DType::F32}, {powers});
    for (size_t i = 0; i < powers.size(); ++i) {
      EXPECT_EQ(results[i], evaluate(Log, DType::F32, DType::F32, powers[i])) << to_real(powers[i]);
    }
  });
}

}  // namespace
}  // namespace sanderling::cpu
