// Kernel variants that only large tensors or large GPUs call for, reached with small tensors by
// telling the provider that its GPU is hardware, with some other number of cores.
#include <cmath>

#include "graph/quantized.h"
#include "providers/webgpu/kernels/tiling.h"
#include "providers/webgpu/memory.h"
#include "providers/webgpu/native/devices.h"
#include "support/block_product.h"
#include "support/harness.h"

namespace sanderling::test {
namespace {

class Variants : public testing::Test {
 protected:
  Variants() {
    gpu_.software = false;
    gpu_.matrices = {};
  }
  ~Variants() override { gpu_ = real_; }

  void check(int cores, const std::string& variant, const Args& args, const Build& build,
             const Tolerance& tolerance = {}, Caller caller = Caller::current()) {
    gpu_.cores = cores;
    Model model(Setting::WebGpu, build, {tolerance});
    model.check(args, caller);
    EXPECT_EQ(model.steps().back().kernel.substr(0, variant.size()), variant);
  }

  /// Each that a race could choose, for a product of which no size is a multiple of 4.
  void check_every_tiling(DType type, bool by_matrices) {
    const webgpu::ProductSize size{1, 141, 550, 150, type == F16};
    gpu_.cores = 1;
    std::string last;
    int count = 0;
    for (gpu_.rank = 0;; ++gpu_.rank) {
      const webgpu::Tiling tiling = choose_tiling(size, gpu_);
      const std::string shape = text("{} {} {}", tiling.name(), tiling.down, tiling.team_depth);
      if (std::exchange(last, shape) == shape) break;
      if ((tiling.lanes > 1) != by_matrices) continue;
      ++count;
      check(1, "matmul " + tiling.name(),
            {Arg(type, {size.rows, size.depth}), Arg(type, {size.depth, size.columns}).constant(),
             Arg(type, {size.rows, size.columns})},
            [](Value a, Value b, Value residual) { return matmul(a, b) + residual; });
    }
    EXPECT_GT(count, 7);
  }

  bool use_matrices() { return (gpu_.matrices = real_.matrices).lanes > 0; }
  bool is_roomy() const { return real_.workgroup_bytes >= 48 << 10; }
  webgpu::Capabilities& capabilities() { return gpu_; }

 private:
  Counters statistics_;
  std::unique_ptr<Provider> provider_ = webgpu::start_provider({.statistics = &statistics_}, {});
  webgpu::Capabilities& gpu_ =
      static_cast<webgpu::GpuMemory&>(*provider_->memory()).gpu().capabilities;
  webgpu::Capabilities real_ = gpu_;
};

/// 3x3, followed by a bias and a Relu.
Build convolution(int64_t groups, int64_t stride, int64_t pad) {
  return [=](Value x, Value w, Value bias) {
    const auto output = [&](int axis) { return floor_div(x.dim(axis) + 2 * pad - 3, stride) + 1; };
    const op::Window window{{3, 3}, {stride, stride}, {1, 1}, {pad, pad}, {output(1), output(2)}};
    return maximum(x.graph().add(op::Conv{window, groups}, {x, w}) + bias, 0);
  };
}

TEST_F(Variants, MatMul) {
  const auto check_product = [&](int cores, const std::string& variant, int64_t m, int64_t k,
                                 int64_t n) {
    check(cores, variant, {Arg(F32, {m, k}), Arg(F32, {k, n}).constant()},
          [](Value a, Value b) { return matmul(a, b); });
  };
  check_product(132, "matmul tiled 16x32 teams 4 split", 30, 4000, 30);
  check_product(132, "matmul direct 1x16 teams 256", 1, 3001, 22);
  check_every_tiling(F32, false);
}

TEST_F(Variants, Winograd) {
  // Its transforms amplify rounding errors some ten times.
  const Tolerance tolerance = {5e-5};
  const auto args = [](DType type, const Index& x) {
    return Args{{type, x}, Arg(type, {3, 3, x[3], 64}).constant(), Arg(type, {64}).constant()};
  };
  check(1, "winograd", args(F32, {4, 15, 15, 64}), convolution(1, 1, 1), tolerance);
  check(1, "winograd", args(F16, {1, 34, 33, 64}), convolution(1, 1, 0));
  // Channels that leave a tile's last team of threads short.
  check(1, "winograd", {{F32, {4, 15, 15, 64}}, Arg(F32, {3, 3, 64, 260}).constant(), {F32, {260}}},
        convolution(1, 1, 1), tolerance);
}

TEST_F(Variants, DepthwiseRuns) {
  const Args args = {{F32, {2, 37, 41, 14}}, Arg(F32, {3, 3, 1, 14}).constant(), {F32, {14}}};
  for (const int64_t stride : {1, 2})
    check(1, "depthwise conv x4", args, convolution(14, stride, 1));
}

TEST_F(Variants, ALargeImageIsFilteredOnlyOnce) {
  const Args args = {Arg(F32, {1, 20, 20, 16}).dynamic({0}), Arg(F32, {3, 3, 1, 16}).constant(),
                     Arg(F32, {16}).constant(), Arg(F32, {1, 1, 16, 8}).constant()};
  const auto block = [](const Values& in) {
    const Value filtered = convolution(16, 1, 1)(in[0].graph(), in)[0];
    const op::Window point{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {20, 20}};
    return in[0].graph().add(op::Conv{point, 1}, {filtered, in[3]});
  };
  check(132, "depthwise and pointwise conv", args, block);
  check(1, "depthwise conv x1, pointwise conv", args, block);
}

// Where each core has less than a tile.
TEST_F(Variants, SmallProductsOfBytes) {
  const Args args = {
      {U8, {50, 330}}, Arg(I8, {330, 42}).constant(), {U8, {}}, Arg(I8, {42}).constant()};
  const auto multiply = [](const Values& in) {
    return integer_matmul({in[0], {}, in[2]}, {in[1], {}, in[3]});
  };
  check(132, "int8 matmul direct 4x16", args, multiply);
  check(1, "int8 matmul tiled", args, multiply);
}

TEST_F(Variants, AttentionBlocks) {
  const Arg x(F32, {1, 70, 2, 12});
  const auto attend = [](const Values& in) {
    return in[0].graph().add(op::Attention{0.3F, true}, in);
  };
  capabilities().workgroup_bytes = 32 << 10;
  check(1, "attention 64x32", {x, x, x.finite()}, attend);
  check(8, "attention 32x32", {x, x, x.finite()}, attend);
  check(132, "attention 16x32", {x, x, x.finite()}, attend);
  const Arg wide(F32, {1, 20, 1, 128});
  check(132, "attention 16x16", {wide, wide, wide.finite()}, attend);
  const Arg wider(F32, {1, 70, 2, 258});
  check(1, "attention 32x64 in slices", {wider, wider, wider.finite()}, attend);
  if (!is_roomy()) GTEST_SKIP() << "the last case needs workgroups with 48 KB";
  capabilities().workgroup_bytes = 48 << 10;
  const Arg widest(F16, {1, 70, 1, 512});
  check(1, "attention 64x64 in slices", {widest, widest, widest.finite()}, attend);
}

/// Each query sees the keys within 20 of its own, and the `blind` one none.
Arg band(DType type, int64_t queries, int64_t keys, double fill, int64_t blind = -1) {
  std::vector<double> mask;
  for (int64_t query = 0; query < queries; ++query) {
    for (int64_t key = 0; key < keys; ++key) {
      const bool sees = query != blind && std::abs(key - (keys - queries + query)) <= 20;
      mask.push_back(sees ? 0.01 * static_cast<double>(key % 7) : fill);
    }
  }
  return Arg(type, {queries, keys}).values(mask);
}

Value attend_under_mask(Value q, Value k, Value v, Value mask) {
  const Value bias = broadcast(mask, {q.dim(0), q.dim(2), q.dim(1), k.dim(1)});
  return q.graph().add(op::Attention{0.3F}, {q, k, v, bias});
}

TEST_F(Variants, AttentionLeavesOutKeysWithNoWeight) {
  const Arg q(F32, {2, 70, 2, 6}), k(F32, {2, 520, 1, 6}), v = k.finite();
  const std::string surveyed = "attention 64x32 surveyed";
  check(1, surveyed, {q, k, v, band(F32, 70, 520, -1e4)}, attend_under_mask);
  for (const double fill : {-3.4028234e38, -std::numeric_limits<double>::infinity()})
    check(1, surveyed, {q, k, v, band(F32, 70, 520, fill, 66)}, attend_under_mask);
  // Products that make up for the mask.
  const Arg large = q.values({300, 200, 100}), signs = k.values({-50, 50, 50, -50, 50});
  check(1, surveyed, {large, signs, v, band(F32, 70, 520, -1e4)}, attend_under_mask, {1e-2});
  // A mask that shows none of the keys that the survey measures from.
  std::vector<double> middle(520, -1e9);
  middle[200] = middle[260] = 0;
  check(1, surveyed, {q, k, v, Arg(F32, {520}).values(middle)}, attend_under_mask);
}

TEST_F(Variants, AttentionKeepsANanUnderTheMask) {
  capabilities().cores = 1;
  const Arg q(F32, {1, 130, 2, 4}), k(F32, {1, 520, 2, 4});
  std::vector<double> spoilt(size_t{520} * 2 * 4, 0.5);
  spoilt[800] = NAN;
  for (const int operand : {1, 2}) {
    Args args = {q, k, k, band(F32, 130, 520, -1e9)};
    args[operand] = k.values(spoilt);
    Model model(Setting::WebGpu, attend_under_mask);
    EXPECT_TRUE(std::isnan(model.run(args)[0].elements<float>()[0]));
    EXPECT_TRUE(model.steps().back().kernel.ends_with("surveyed"));
  }
}

TEST_F(Variants, AttentionSplitsManyKeys) {
  const Arg keys(F16, {1, 2100, 2, 64});
  check(132, "attention by query split", {Arg(F16, {1, 1, 4, 64}), keys, keys},
        [](const Values& in) { return in[0].graph().add(op::Attention{0.3F}, in); });
}

TEST_F(Variants, BlockMatMul) {
  const auto check_product = [&](int cores, const std::string& variant, BlockProduct product) {
    for (const bool rounds : {false, true}) {
      product.may_round = rounds;
      check(cores, text("4-bit matmul {} {}", rounds ? "int8" : "tiled", variant),
            product.args(F32), product.build(), rounds ? kOneInEachStrip : Tolerance());
    }
  };
  check_product(1, "64x64", {130, 200, 70});
  check_product(4, "32x64", {60, 500, 70});
  check_product(4, "16x64 split", {20, 2100, 60});
  const BlockProduct wide{1, 2100, 1030};
  check(1, "4-bit matmul by row", wide.args(F16), wide.build());
}

TEST_F(Variants, RecurrentOverWorkgroups) {
  const Args args = {{F32, {3, 2, 400}},
                     Arg(F32, {400, 400}).between(-0.1, 0.1).constant(),
                     {F32, {2, 400}},
                     Arg(I32, {2}).scalars({3, 2})};
  const auto layer = [](const Values& in) {
    const Program tanh =
        program_of(in[0].graph(), F32, [](Value x) { return apply(Opcode::Tanh, x); });
    return in[0].graph().add_all(op::Recurrent{.cell = op::Recurrent::Plain, .activations = {tanh}},
                                 in);
  };
  check(132, "recurrent over 50 workgroups", args, layer);
  check(1, "recurrent", args, layer);
}

TEST_F(Variants, HalvesWhereTheDeviceRoundsOtherwise) {
  for (const bool rounds : {false, capabilities().rounds_halves}) {
    capabilities().rounds_halves = rounds;
    // A tie each way, the last half and the first infinity, and a subnormal.
    const Arg x = Arg(F16, {8}).values({2048, 2050, 65504, 65504, 0x1p-14, -2048, -65504, NAN});
    const Arg y = Arg(F16, {8}).values({1, 1, 15, 16, -0x1p-24, -1, -16, 1});
    check(1, "map", {x, y}, [](Value a, Value b) { return a + b; }, kExact);
  }
}

TEST_F(Variants, Experts) {
  const ExpertProduct product{{300, 100, 70}, 3};
  check(1, "4-bit experts tiled 64x64", product.args(F32), product.build());
}

/// An emulator takes seconds to compile the smallest kernel with matrices, and minutes for others.
class Matrices : public Variants {
 protected:
  void SetUp() override {
    if (!use_matrices()) GTEST_SKIP() << "it needs matrices";
  }

  void check_attention(int64_t key_size, int64_t value_size, const op::Attention& attention,
                       const Args& more = {}) {
    Args args = {{F16, {2, 45, 4, key_size}},
                 {F16, {2, 70, 2, key_size}},
                 Arg(F16, {2, 70, 2, value_size}).finite()};
    args.insert(args.end(), more.begin(), more.end());
    for (const auto& [cores, down] : {std::pair{1, 4}, {16, 2}}) {
      check(cores, text("attention {}x32 by matrices", down * capabilities().matrices.rows), args,
            [&](const Values& in) { return in[0].graph().add(attention, in); });
    }
  }
};

class SlowMatrices : public Matrices {
 protected:
  void SetUp() override {
    if (!std::getenv("SANDERLING_SLOW_TESTS")) GTEST_SKIP() << "make test-all runs it";
    Matrices::SetUp();
  }
};

TEST_F(Matrices, Convolution) {
  check(1, "conv by matrices",
        {{F16, {1, 11, 9, 56}}, Arg(F16, {3, 3, 56, 30}).constant(), Arg(F16, {30}).constant()},
        convolution(1, 2, 1));
}

TEST_F(Matrices, ConvolutionOfThreeChannels) {
  check(1, "conv by matrices",
        {{F16, {2, 21, 19, 3}}, Arg(F16, {3, 3, 3, 30}).constant(), Arg(F16, {30}).constant()},
        convolution(1, 1, 1));
}

TEST_F(Matrices, BlockMatMulAfterANorm) {
  const BlockProduct product{30, 1100, 30, 4, 32, U8};
  check(1, "4-bit matmul by matrices", product.args(F16), [&](const Values& in) {
    Values operands = in;
    operands[0] = in[0].graph().add(op::Norm{{1}, false, 1e-5F}, {in[0]});
    return product.build()(in[0].graph(), operands);
  });
}

// At this scale, later keys pass the peak of the first block by far.
TEST_F(Matrices, Attention) {
  check_attention(10, 14,
                  {.scale = 20, .causal = true, .causal_offset = 25, .sinks = true, .ragged = true},
                  {Arg(I32, {2}).values({70, 31}), Arg(F16, {4})});
}

TEST_F(SlowMatrices, EveryTiling) { check_every_tiling(F16, true); }

TEST_F(SlowMatrices, Experts) {
  for (const ExpertProduct& product :
       {ExpertProduct{{300, 200, 70}, 3}, {{200, 90, 130, 0}, 2, false}}) {
    const char* title = product.each.bits ? "4-bit experts" : "experts";
    check(1, text("{} by matrices", title), product.args(F16), product.build());
  }
}

TEST_F(SlowMatrices, BlockMatMul) {
  for (const BlockProduct& product :
       {BlockProduct{130, 200, 70}, {100, 512, 130, 8, 16, U8}, {40, 2100, 60, 2, 64, F16}}) {
    check(1, text("{}-bit matmul by matrices", product.bits), product.args(F16), product.build());
  }
}

TEST_F(SlowMatrices, Attention) {
  check_attention(64, 64, {0.3F});
  const Arg k(F16, {1, 520, 2, 16});
  check(1, text("attention {}x32 surveyed by matrices", 4 * capabilities().matrices.rows),
        {{F16, {1, 130, 2, 16}}, k, k.finite(), band(F16, 130, 520, -65504)}, attend_under_mask);
  check_attention(22, 41, {0.3F, true, 25, 20, 5});
  check_attention(16, 16, {0.3F}, {Arg(F16, {2, 4, 45, 70}).values({-INFINITY, 1, -3})});
  check_attention(16, 16, {0.3F, true, -10});
}

}  // namespace
}  // namespace sanderling::test
