// The other tests reach only the best instruction set. These run each vector kernel on every set
// that was compiled and that this processor has.
#include "providers/cpu/simd/targets.h"

#include <hwy/targets.h>

#include <cmath>

#include "providers/cpu/provider.h"
#include "support/block_product.h"
#include "support/harness.h"

namespace sanderling::test {
namespace {

class Target : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { all_ = std::exchange(cpu::usable_targets(), GetParam()); }
  void TearDown() override { cpu::usable_targets() = all_; }

  static void check(const Args& args, const Build& build, const Tolerance& tolerance = {},
                    Caller caller = Caller::current()) {
    Model(Setting::Cpu, build, {.tolerance = tolerance}).check(args, caller);
  }

 private:
  int64_t all_ = 0;
};

constexpr int64_t kExtras = cpu::kAvxVnni | cpu::kArmByteMatrices | cpu::kAmx;

/// A file that is not compiled for a set uses the next one down.
std::vector<int64_t> targets() {
  std::vector<int64_t> masks;
  const int64_t extras = cpu::usable_targets() & kExtras;
  for (int64_t rest = cpu::usable_targets() & ~kExtras; rest != 0; rest &= rest - 1) {
    masks.push_back(rest);
    const int64_t best = rest & -rest;
    const int64_t own = best == HWY_AVX3_DL            ? cpu::kAmx
                        : best & (HWY_AVX2 | HWY_NEON) ? ~cpu::kAmx
                                                       : 0;
    if (extras & own) masks.push_back(rest | (extras & own));
  }
  return masks;
}

std::string best_of(int64_t mask) {
  mask &= ~kExtras;
  return hwy::TargetName(mask & -mask);
}

INSTANTIATE_TEST_SUITE_P(, Target, testing::ValuesIn(targets()), [](const auto& info) {
  return best_of(info.param) + (info.param & kExtras ? "_with_extras" : "");
});

op::Window window(Value x, int64_t size) {
  return {{size, size}, {1, 1}, {1, 1}, {size / 2, size / 2}, {x.dim(1), x.dim(2)}};
}

Value convolve(const Values& in) {
  const int64_t groups = in[0].dim(3).value() / in[1].dim(2).value();
  return in[0].graph().add(op::Conv{window(in[0], in[1].dim(0).value()), groups}, in);
}

TEST_P(Target, IsTheOneInUse) {
  EXPECT_EQ(cpu::device_info().details["simd"], best_of(GetParam()));
}

TEST_P(Target, EveryTileSize) {
  for (int64_t rows = 1; rows <= 7; ++rows) {
    for (int64_t columns : {3, 16, 24, 48, 64, 100}) {
      check({Arg(F32, {rows, 5}), Arg(F32, {5, columns}).constant()}, matmul);
    }
  }
}

TEST_P(Target, EpiloguesInAndOutOfRegisters) {
  const std::vector<Value (*)(Value, Value, Value)> epilogues = {
      [](Value y, Value bias, Value skip) { return minimum(maximum(y + bias + skip, -1), 2); },
      [](Value y, Value bias, Value skip) { return maximum(skip + y, 0) + bias; },
      [](Value y, Value bias, Value skip) { return maximum(minimum(y + bias, -1), 2) * skip; },
      [](Value y, Value bias, Value skip) { return (y + bias) * apply(Opcode::Sigmoid, y) + skip; },
      [](Value y, Value bias, Value skip) { return less(y + bias, skip + 100); },
  };
  for (const auto epilogue : epilogues) {
    for (int64_t depth : {7, 900}) {  // in one pass, and in two
      check({Arg(F32, {13, depth}), Arg(F32, {depth, 70}).constant(), Arg(F32, {70}).constant(),
             Arg(F32, {13, 70})},
            [=](Value a, Value b, Value bias, Value skip) {
              return epilogue(matmul(a, b), bias, skip);
            },
            {.scale = std::sqrt(depth)});
    }
  }
}

TEST_P(Target, ClampingKeepsNan) {
  check({Arg(F32, {6, 1}).values({1, NAN, -9, 9}), Arg(F32, {1, 70}).constant()},
        [](Value a, Value b) { return minimum(maximum(matmul(a, b), 0), 6); });
}

TEST_P(Target, Windows) {
  const Arg x(F32, {2, 5, 7, 43});
  check({x, Arg(F32, {3, 3, 43, 20}).constant()}, convolve);
  check({x, Arg(F32, {3, 3, 1, 43}).constant()}, convolve);
  check({Arg(F32, {1, 4, 4, 100}), Arg(F32, {3, 3, 100, 9}).constant()}, convolve);
  for (const auto kind : {op::Pool::Max, op::Pool::Mean}) {
    check({x}, [=](Value x) {
      return x.graph().add(op::Pool{kind, window(x, 3), {0, 0}, {0, 0}}, {x});
    });
  }
}

TEST(CpuPool, RefusesAWindowThatWouldExhaustMemory) {
  Model model(Setting::Cpu, [](Value x) {
    return x.graph().add(op::Pool{op::Pool::Max, window(x, 30001), {0, 0}, {0, 0}}, {x});
  });
  EXPECT_THROW(model.run({Arg(F32, {1, 2, 2, 1})}), Error);
}

TEST_P(Target, EightBitProducts) {
  for (DType x : {U8, I8}) {
    for (DType w : {U8, I8}) {
      for (const auto& [channels, depth] : {std::pair{3, 3}, {67, 67}, {70, 1}}) {
        check({Arg(x, {1, 4, 5, channels}), Arg(w, {3, 3, depth, 70}).constant(), Arg(x, {}),
               Arg(w, {70}).constant()},
              convolve);
      }
    }
  }
  check({Arg(U8, {1, 3, 3, 401}), Arg(I8, {3, 3, 401, 5}).constant(), Arg(U8, {}), Arg(I8, {5})},
        convolve);
}

TEST_P(Target, EightBitProductsAreExactWhateverTheWeights) {
  // Small ones with a few or with many of the largest among them, which would saturate 16 bits.
  for (const int period : {1, 2, 50, 211, 5000}) {
    std::vector<double> weights(900 * 70);
    for (int i = 0; i < std::ssize(weights); ++i) {
      const int k = i / 70, column = i % 70;
      const bool is_large = (k / 2 + 3 * column) % period == 0 || (period == 211 && i % 70 > 66);
      weights[i] = is_large ? (column % 2 == 0 ? 127 : -128) : i * 7 % 61 - 30;
    }
    for (const int64_t rows : {1, 2, 4, 13}) {
      check({Arg(U8, {rows, 900}).between(200, 255), Arg(I8, {900, 70}).values(weights).constant(),
             Arg(U8, {rows, 1}), Arg(I8, {1, 70})},
            [](const Values& in) { return in[0].graph().add(op::QuantMatMul{}, in); });
    }
  }
}

TEST_P(Target, EightBitProductsAreExactForWeightsOfSevenBits) {
  // Two of these just fit 16 bits, or just do not, and four never do.
  for (const double weight : {-65, -64, 64, 65}) {
    check({Arg(U8, {7, 40}).values({255}), Arg(I8, {40, 19}).values({weight}).constant(),
           Arg(U8, {7, 1}), Arg(I8, {1, 19})},
          [](const Values& in) { return in[0].graph().add(op::QuantMatMul{}, in); });
  }
}

TEST_P(Target, EightBitProductsOfEveryBlockSize) {
  for (const int64_t rows : {7, 16, 17, 33, 49, 150}) {
    for (const auto& [depth, columns] :
         {std::pair{5, 3}, {64, 32}, {130, 48}, {3100, 17}, {70, 80}}) {
      check({Arg(U8, {rows, depth}), Arg(I8, {depth, columns}).constant(), Arg(U8, {rows, 1}),
             Arg(I8, {1, columns})},
            [](const Values& in) { return in[0].graph().add(op::QuantMatMul{}, in); });
    }
  }
}

TEST_P(Target, BlockWeightsAndRoundedRows) {
  const std::vector<std::tuple<int, int64_t, DType>> forms = {
      {2, 64, U8}, {4, 32, Undefined}, {4, 128, F32}, {8, 32, Undefined}, {8, 64, U8}};
  for (const auto& [bits, block, zero_type] : forms) {
    for (const auto& [rows, depth, columns] :
         {std::tuple{1, 300, 80}, {15, 300, 75}, {39, 1100, 19}, {119, 32, 16}}) {
      const BlockProduct product{rows, depth, columns, bits, block, zero_type, true};
      Model model(Setting::Cpu, product.build());
      model.check(product.args(F32));
      EXPECT_TRUE(model.steps()[0].kernel.ends_with("int8")) << model.steps()[0].kernel;
    }
  }
  const ExpertProduct experts{{40, 100, 37, 4, 32, U8, true}, 5};
  check(experts.args(F32), experts.build());
}

TEST_P(Target, RoundedRowsAndCodesAtTheirExtremes) {
  for (const int bits : {4, 8}) {
    for (const double element : {-1.0, 1.0}) {
      const BlockProduct product{23, 64, 16, bits, 32, Undefined, true};
      Args args = product.args(F32);
      args[0] = args[0].values({element});
      args[1] = args[1].values({255});
      check(args, product.build());
    }
  }
}

TEST_P(Target, RowsThatNoScaleFitsAreNotRounded) {
  const BlockProduct product{7, 64, 16, 4, 32, Undefined, true};
  const ExpertProduct experts{product, 2};
  for (const double odd : {double{INFINITY}, double{NAN}}) {
    std::vector<double> input = product.unchanged_by_rounding();
    input[70] = odd;
    for (auto [args, build] :
         {std::pair(product.args(F32), product.build()), {experts.args(F32), experts.build()}}) {
      args[0] = args[0].values(input);
      check(args, build);
    }
  }
}

TEST_P(Target, HalfWeights) {
  for (const int64_t rows : {1, 13}) {
    check({Arg(F16, {rows, 901}), Arg(F16, {901, 75}).constant()}, matmul);
  }
  check({Arg(F16, {1, 4, 5, 43}), Arg(F16, {3, 3, 43, 9}).constant()}, convolve);
}

TEST_P(Target, ProductsWithAVector) {
  for (const auto& [rows, columns] : {std::pair{1, 300}, {9, 1}}) {
    const Arg a(F32, {2, rows, 75});
    check({a, Arg(F32, {2, 75, columns})}, matmul);
    check({a, Arg(F32, {2, columns, 75})},
          [](Value a, Value b) { return matmul(a, swap_axes(b, 1, 2)) + 1; });
  }
}

TEST_P(Target, ProductsOf64Bits) {
  for (const DType type : {F64, I64}) check({Arg(type, {8, 800}), Arg(type, {800, 19})}, matmul);
}

TEST_P(Target, RescalesIntegerSums) {
  const auto rescale = [](const Values& in) {
    const Value sums = convolve({in.begin(), in.begin() + 4});
    return cast(sums, F32) * in[4] + in[5];
  };
  const auto to_bytes = [=](const Values& in) {
    const Value level = apply(Opcode::Round, rescale(in) / 32) + 3;
    return cast(minimum(maximum(level, -100), 127), I8);
  };
  const std::vector<Build> builds = {
      rescale, to_bytes, [=](const Values& in) { return cast(to_bytes(in), F32) * in[4]; },
      [=](const Values& in) { return 7 / apply(Opcode::Round, rescale(in) / 2); }};
  for (const Build& build : builds) {
    for (int64_t depth : {70, 1}) {
      // With these factors every float is exact, so that no tie is broken by rounding.
      for (const Index& shape : {Index{70}, Index{}, Index{5, 1}}) {
        check({Arg(U8, {1, 4, 5, 70}), Arg(I8, {1, 1, depth, 70}).constant(), Arg(U8, {}),
               Arg(I8, {70}).constant(), Arg(F32, shape).values({0.5, 0.125, 0.25}),
               Arg(F32, shape).values({-9, 24, 700, 1})},
              build);
      }
    }
  }
}

Value in_levels(Value x, double step, double zero, DType type) {
  const Value level = apply(Opcode::Round, x / step) + zero;
  return cast(minimum(maximum(level, type == I8 ? -128 : 0), type == I8 ? 127 : 255), type);
}

TEST_P(Target, RequantisesWithABiasAResidualAndARelu) {
  for (const DType type : {U8, I8}) {
    for (const int64_t depth : {40, 1}) {
      for (const bool rounds_twice : {false, true}) {
        // Weights without a zero point, and every float exact.
        check({Arg(type, {1, 9, 5, 40}), Arg(I8, {1, 1, depth, 40}).constant(), Arg(type, {}),
               Arg(I8, {40}).values({0}).constant(),
               Arg(I32, {40}).values({-700, 5, 9000}).constant(), Arg(type, {1, 9, 5, 40})},
              [&](const Values& in) {
                const op::Window window{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {9, 5}};
                const Values operands(in.begin(), in.begin() + 4);
                const Value sums = in[0].graph().add(op::Conv{window, 40 / depth}, operands);
                Value x = cast(sums + in[4], F32) * (1.0 / 1024);
                if (rounds_twice) x = (cast(in_levels(x, 0.5, 7, type), F32) - 7) * 0.5;
                return in_levels(maximum(x + (cast(in[5], F32) - 101) * 0.25, 0), 0.5, 3, type);
              });
      }
    }
  }
}

TEST_P(Target, QuantisesAndAddsBytes) {
  for (const DType type : {U8, I8}) {
    for (const int64_t count : {5, 300}) {
      check({Arg(F32, {count}).values({0.25, 0.75, -0.25, -1e30, 1e30, INFINITY, 61.3, -7})},
            [&](Value x) { return in_levels(x, 0.5, 3, type); });
      check({Arg(type, {3, count}), Arg(type, {count})}, [&](Value a, Value b) {
        return in_levels((cast(a, F32) - 9) * 0.25 + cast(b, F32) * 0.5, 0.5, 3, type);
      });
    }
  }
}

TEST_P(Target, ExtremesOfEveryWidth) {
  for (const DType type : {F32, F64, I32, I64}) {
    for (const int64_t length : {1, 7, 64, 150}) {
      std::vector<Arg> inputs = {Arg(type, {5, length}),
                                 Arg(type, {5, length}).values({3, -8, 3, 0, -8})};
      if (is_float(type)) {
        std::vector<double> odd(101, -INFINITY);
        odd[70] = odd[90] = NAN;
        inputs.push_back(Arg(type, {5, length}).values(odd));
      }
      for (const Arg& x : inputs) {
        check({x}, [](Value x) { return reduce(op::Reduce::Min, x, {1}); });
        check({x}, [](Value x) { return reduce(op::Reduce::Max, x, {1}); });
        for (const bool largest : {false, true}) {
          check({x}, [=](Value x) {
            return x.graph().add(op::ArgReduce{.axis = 1, .largest = largest}, {x});
          });
        }
        check({x, inputs[0]}, [](Value a, Value b) {
          return minimum(a, b) + maximum(b, a) * apply(Opcode::Sign, a) + apply(Opcode::Abs, b);
        });
      }
    }
  }
}

TEST_P(Target, PlanesBecomeChannels) {
  for (const DType type : {U8, F32}) {
    for (const int64_t pixels : {9, 1000}) {
      check({Arg(type, {3, pixels})}, [](Value x) { return swap_axes(x, 0, 1); });
    }
  }
}

TEST_P(Target, ChainsOfArithmetic) {
  for (int64_t columns : {5, 32, 48, 300}) {
    check({Arg(F32, {9, columns}).between(1, 2), Arg(F32, {columns}).between(3, 4),
           Arg(F32, {9, 1}).between(5, 6)},
          [](Value x, Value by_column, Value by_row) {
            const Value shared = by_column - (x - 7) * by_row;
            return minimum(9 / (x + shared) / (by_column * by_row), 0.015) * shared;
          });
  }
}

TEST_P(Target, FewLongReductions) {
  for (const Index& shape : {Index{1, 50001, 1}, Index{2, 9001, 3}, Index{1, 301, 70}}) {
    for (const auto kind : {op::Reduce::Mean, op::Reduce::Min}) {
      check({Arg(F32, shape).between(1, 2)}, [=](Value x) { return reduce(kind, x, {1}); });
    }
  }
}

TEST_P(Target, FoldsAndSearchesOfEveryType) {
  for (const DType type : {F16, F32, F64, I8, I32, U32, I64, U64}) {
    for (const Index& shape : {Index{3, 37, 1}, Index{2, 5, 70}, Index{1, 20011, 1}}) {
      Arg x = Arg(type, shape).between(is_signed(type) || is_float(type) ? -4 : 0, 5);
      if (is_float(type) && shape[1] < 100)
        x = x.values({1, 3, -2, 3, 0, -2, 1, 1, NAN, 2, -0.0, 2, 1});
      check({x}, [](Value x) {
        Values results;
        for (const bool largest : {false, true}) {
          results.push_back(reduce(largest ? op::Reduce::Max : op::Reduce::Min, x, {1}));
          for (const bool last : {false, true}) {
            results.push_back(x.graph().add(op::ArgReduce{1, largest, last}, {x}));
          }
          for (const Value each : x.graph().add_all(op::TopK{1, 4, largest}, {x}))
            results.push_back(each);
        }
        if (is_float(x.dtype())) return results;
        results.push_back(reduce(op::Reduce::Sum, x, {1}));
        results.push_back(x.graph().add(op::Cumulative{1, op::Combine::Sum}, {x}));
        return results;
      });
    }
  }
}

TEST_P(Target, LongMapsOfBytes) {
  check({Arg(I8, {5, 300})}, [](Value x) {
    const Value level = apply(Opcode::Round, maximum((cast(x, F32) - 3) * 0.25, 0) / 0.5) + 7;
    return cast(minimum(maximum(level, 0), 255), U8);
  });
}

TEST_P(Target, Rows) {
  for (int64_t length : {3, 150}) {
    const Arg x(F32, {5, length, 70});
    for (int axis : {1, 2}) {
      check({x}, [=](Value x) { return Values{softmax(x, axis), softmax(x, axis, true)}; });
      check({x}, [=](Value x) { return norm(x, {axis}, true, 1e-2F); });
      for (const auto kind : {op::Reduce::Sum, op::Reduce::Min, op::Reduce::Max}) {
        check({x}, [=](Value x) { return reduce(kind, x, {axis}); });
      }
    }
  }
}

TEST_P(Target, Attention) {
  for (int64_t queries : {1, 37}) {
    check({Arg(F32, {1, queries, 2, 20}), Arg(F32, {1, 90, 1, 20}),
           Arg(F32, {1, 90, 1, 70}).finite(), Arg(F32, {1, 2, queries, 90})},
          [=](const Values& in) {
            return in[0].graph().add(op::Attention{0.3F, true, 85 - queries}, in);
          });
  }
}

TEST_P(Target, ACacheOfHalvesKeepsInfinitiesAndNaN) {
  for (int64_t keys = 1; keys <= 8; ++keys) {
    check({Arg(F16, {1, 1, 1, 20}), Arg(F16, {1, keys, 1, 20}), Arg(F16, {1, keys, 1, 20})},
          [](const Values& in) { return in[0].graph().add(op::Attention{0.3F}, in); });
  }
}

TEST_P(Target, Copies) {
  for (DType type : {U8, F16, F32, I64}) {
    check({Arg(type, {3, 37, 50})},
          [](Value x) { return Values{swap_axes(x, 1, 2), slice(x, 2, 1, 45)}; });
    for (const int64_t channels : {2, 3}) {
      check({Arg(type, {2, 128, channels})}, [](Value x) { return swap_axes(x, 1, 2); });
    }
  }
}

TEST_P(Target, Casts) {
  const std::vector<double> numbers = {0,    0.5,   -1.5, 2.5, 127,   255, -129,
                                       2049, 65520, 1e-6, 3e9, -1e20, NAN};
  const std::vector<DType> types = {F32, F16, BF16, I32, I64, U8, I8, Bool};
  for (DType from : types) {
    const Arg x = is_float(from) ? Arg(from, {70}).values(numbers) : Arg(from, {70});
    const auto casts = [&](Value x) {
      Values results;
      for (DType to : types) results.push_back(cast(x, to));
      return results;
    };
    check({x}, casts, kExact);
  }
}

TEST_P(Target, RoundingKeepsTheSignOfZero) {
  for (Opcode opcode : {Opcode::Round, Opcode::Floor, Opcode::Ceil}) {
    check({Arg(F32, {20}).values({-0.3, -0.0, 0, 0.3})},
          [=](Value x) { return 1 / apply(opcode, x); });
  }
}

TEST_P(Target, FunctionsAreAccurate) {
  struct Case {
    Opcode opcode;
    double low, high;
    double scale;  // where the function is smaller than this, the error is absolute
  };
  using enum Opcode;
  const std::vector<Case> cases = {
      {Exp, -87, 88, 0}, {Exp, -110, -87, 1e-38}, {Tanh, -1, 1, 0},      {Tanh, -12, 12, 0},
      {Erf, -1, 1, 0},   {Erf, -5, 5, 0},         {Sigmoid, -70, 70, 0}, {Gelu, -8, 8, 0.5},
      {Log, 0, 4, 0.1},  {Log, 0, 1e30, 0},       {Sin, -9, 9, 0.5},     {Cos, -2000, 2000, 0.5},
      {Round, -9, 9, 0}, {Floor, -9, 9, 0},       {Sqrt, 0, 9, 0},       {Asin, -1, 1, 0},
      {Acos, -1, 1, 0},  {Atan, -50, 50, 0}};
  for (const Case& c : cases) {
    SCOPED_TRACE(name_of(c.opcode));
    const auto function = [&](Value x) { return apply(c.opcode, x); };
    const Tolerance tolerance = {5e-7, c.scale};
    check({Arg(F32, {4000}).between(c.low, c.high)}, function, tolerance);
    check({Arg(F32, {40}).values({0, -0.0, 1e-30, 1e30, -1e30, INFINITY, -INFINITY, NAN})},
          function, tolerance);
  }
}

}  // namespace
}  // namespace sanderling::test
