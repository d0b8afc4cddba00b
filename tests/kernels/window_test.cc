// The ops that move a window over spatial axes.
#include "support/harness.h"

namespace sanderling::test {
namespace {

SUITE_IN_EVERY_SETTING(Conv);
SUITE_IN_EVERY_SETTING(ConvTranspose);
SUITE_IN_EVERY_SETTING(Pool);

/// A member with one entry gives it to every axis. By default, `after` is the same as `pad`.
struct Case {
  Index x, size;
  int64_t outputs = 0;
  Index stride = {1}, pad = {0}, after = pad, dilation = {1};
  int64_t groups = 1;

  op::Window window(Value input, bool transposed = false) const {
    op::Window window;
    for (int axis = 0; axis + 2 < input.rank(); ++axis) {
      const auto entry = [=](const Index& member) { return member[axis % member.size()]; };
      window.size.push_back(entry(size));
      window.stride.push_back(entry(stride));
      window.dilation.push_back(entry(dilation));
      window.pad.emplace_back(entry(pad));
      const Dim length = input.dim(axis + 1);
      const int64_t span = (entry(size) - 1) * entry(dilation) + 1 - entry(pad) - entry(after);
      window.output.push_back(transposed ? (length - 1) * entry(stride) + span
                                         : floor_div(length - span, entry(stride)) + 1);
    }
    return window;
  }

  Args args(DType type) const {
    Index weight;
    for (size_t axis = 0; axis + 2 < x.size(); ++axis) weight.push_back(size[axis % size.size()]);
    return {Arg(type, x), Arg(type, join(weight, {x.back() / groups, outputs})).constant()};
  }

  /// Runs with other batch sizes and image sizes, of a case that has two spatial axes.
  std::vector<Args> changing(bool with_weight) const {
    std::vector<Args> runs;
    for (const Index& pixels : {Index{2, 9, 8}, {1, 5, 13}, {3, 30, 31}, {2, 9, 8}}) {
      runs.push_back({Arg(F32, join(pixels, {x.back()})).dynamic({0, 1, 2})});
      if (with_weight) runs.back().push_back(args(F32)[1]);
    }
    return runs;
  }

  Build conv() const {
    return [*this](const Values& in) {
      return in[0].graph().add(op::Conv{window(in[0]), groups}, in);
    };
  }
  Build conv_transpose() const {
    return [*this](const Values& in) {
      return in[0].graph().add(op::ConvTranspose{window(in[0], true), groups}, in);
    };
  }
  Build pool(op::Pool::Kind kind, int64_t counted = 0) const {
    return [=, *this](Value input) {
      const Shape margin(input.rank() - 2, counted);
      return input.graph().add(op::Pool{kind, window(input), margin, margin}, {input});
    };
  }
};

using Cases = std::vector<Case>;

const Case kDense = {.x = {2, 7, 9, 8}, .size = {3}, .outputs = 12, .pad = {1}};
const Case kPointwise = {.x = {2, 5, 7, 24}, .size = {1}, .outputs = 20};
const Case kDepthwise = {.x = {2, 7, 9, 16}, .size = {3}, .outputs = 16, .pad = {1}, .groups = 16};
const Case kDoubling = {.x = {2, 5, 6, 8}, .size = {4}, .outputs = 12, .stride = {2}, .pad = {1}};
const Case kHalving = {.x = {2, 9, 11, 8}, .size = {3}, .stride = {2}, .pad = {1}};

void check_convolutions(Setting setting, Build (Case::*build)() const, const Cases& cases,
                        Caller caller = Caller::current()) {
  for (const Case& c : cases) {
    for (DType type : {F32, F16}) Model(setting, (c.*build)()).check(c.args(type), caller);
    if (setting == Setting::WebGpu)
      Model(setting, (c.*build)(), {.drafts = true}).check(c.args(F32), caller);
  }
}

TEST_P(Conv, DepthwiseThenPointwise) {
  Case halving = kDepthwise;
  halving.stride = {2};
  for (const Case& filter : {kDepthwise, halving}) {
    const Build block = [&](Value x, Value taps, Value bias, Value mix) {
      Graph& graph = x.graph();
      const Value filtered =
          maximum(graph.add(op::Conv{filter.window(x), filter.groups}, {x, taps}) + bias, 0);
      return graph.add(op::Conv{kPointwise.window(filtered), 1}, {filtered, mix}) * 2;
    };
    for (const DType type : {F32, F16}) {
      Model model(GetParam(), block);
      // On a small GPU, the second is too large to be filtered again for each tile.
      for (const Index& pixels : {Index{2, 7, 9}, {3, 50, 60}, {1, 1, 1}}) {
        Args args = {Arg(type, join(pixels, {16})).dynamic({0, 1, 2}), filter.args(type)[1],
                     Arg(type, {16}).constant(), Arg(type, {1, 1, 16, 70}).constant()};
        // So that the filtered halves are exact, however often they are rounded.
        for (size_t i = 0; type == F16 && i < 3; ++i)
          args[i] = args[i].values({1, -2, 0.5, 0, 3, -1, 2});
        model.check(args);
        if (GetParam() != Setting::WebGpu || filter.stride[0] > 1 || pixels[0] == 3) continue;
        EXPECT_TRUE(model.steps().back().kernel.starts_with("depthwise and pointwise"));
      }
    }
  }
}

// clang-format off
TEST_P(Conv, FewInputChannels) {
  check_convolutions(GetParam(), &Case::conv, {
    {.x = {2, 23, 21, 3}, .size = {7}, .outputs = 16, .stride = {2}, .pad = {3}},
    {.x = {1, 12, 14, 3}, .size = {3, 5}, .outputs = 7, .stride = {2}, .pad = {0, 1}, .after = {1, 2}},
    {.x = {1, 32, 48, 3}, .size = {16}, .outputs = 40, .stride = {16}},
    {.x = {3, 9, 9, 1}, .size = {5}, .outputs = 6, .pad = {2}},
  });
}

TEST_P(Conv, Pointwise) {
  check_convolutions(GetParam(), &Case::conv, {
    kPointwise,
    {.x = {1, 13, 11, 67}, .size = {1}, .outputs = 129},
    {.x = {2, 7, 8, 16}, .size = {1}, .outputs = 32, .stride = {2}},
    {.x = {1, 3, 3, 8}, .size = {1}, .outputs = 8, .pad = {1}},
    {.x = {1, 1, 1, 600}, .size = {1}, .outputs = 10},
  });
}

TEST_P(Conv, Dense) {
  check_convolutions(GetParam(), &Case::conv, {
    kDense,
    {.x = {1, 18, 17, 32}, .size = {3}, .outputs = 68, .pad = {1}},
    {.x = {1, 7, 7, 256}, .size = {3}, .outputs = 32, .pad = {1}},
    {.x = {2, 10, 9, 17}, .size = {3}, .outputs = 5, .stride = {2}, .pad = {1}},
    {.x = {1, 11, 12, 4}, .size = {3, 2}, .outputs = 1, .stride = {1, 3}, .pad = {2}, .dilation = {2, 3}},
    {.x = {1, 2, 2, 4}, .size = {5}, .outputs = 4, .pad = {6}},
    {.x = {1, 9, 9, 4}, .size = {3}, .outputs = 4, .pad = {-1, 0}, .after = {0, -2}},
    {.x = {0, 5, 5, 4}, .size = {3}, .outputs = 4},
  });
}

TEST_P(Conv, Depthwise) {
  check_convolutions(GetParam(), &Case::conv, {
    kDepthwise,
    {.x = {1, 15, 14, 40}, .size = {3}, .outputs = 40, .stride = {2}, .pad = {1}, .groups = 40},
    {.x = {2, 6, 11, 7}, .size = {5}, .outputs = 7, .stride = {2, 1}, .pad = {2}, .groups = 7},
    {.x = {1, 9, 9, 8}, .size = {3}, .outputs = 8, .pad = {2}, .dilation = {2}, .groups = 8},
    {.x = {1, 6, 6, 4}, .size = {3}, .outputs = 12, .groups = 4},
    {.x = {2, 50, 12}, .size = {31}, .outputs = 12, .pad = {15}, .groups = 12},
  });
}

TEST_P(Conv, Grouped) {
  check_convolutions(GetParam(), &Case::conv, {
    {.x = {2, 6, 7, 32}, .size = {3}, .outputs = 16, .pad = {1}, .groups = 4},
    {.x = {1, 6, 7, 9}, .size = {2}, .outputs = 15, .groups = 3},
    {.x = {1, 4, 4, 16}, .size = {1}, .outputs = 2, .groups = 2},
  });
}

TEST_P(Conv, OneAndThreeAxes) {
  check_convolutions(GetParam(), &Case::conv, {
    {.x = {2, 70, 16}, .size = {7}, .outputs = 24, .pad = {9}, .dilation = {3}},
    {.x = {1, 640, 1}, .size = {256}, .outputs = 18, .stride = {128}},
    {.x = {2, 4, 5, 6, 4}, .size = {3, 2, 3}, .outputs = 6, .stride = {1, 2, 1}, .pad = {1}},
    {.x = {1, 4, 4, 4, 5}, .size = {3}, .outputs = 5, .pad = {1}, .groups = 5},
  });
}

TEST_P(Conv, ByWinograd) {
  // Its transforms amplify rounding errors some ten times.
  const Tolerance tolerance = {5e-5};
  const Case cases[] = {{{4, 16, 16, 32}, {3}, 32, {1}, {1}},
                        {{3, 19, 23, 45}, {3}, 70, {1}, {0}},
                        {{2, 30, 17, 40}, {3}, 33, {1}, {2, 0}, {0, 3}}};
  for (const Case& each : cases) {
    Args args = each.args(F32);
    args.emplace_back(F32, Index{each.outputs});
    const auto layer = [&](Value x, Value w, Value bias) {
      return maximum(x.graph().add(op::Conv{each.window(x), 1}, {x, w}) + bias, 0);
    };
    Model model(GetParam(), layer, {tolerance});
    model.check(args);
    // WebGPU's choice depends on the adapter, and its own tests force it.
    if (GetParam() != Setting::Cpu && GetParam() != Setting::Cuda) continue;
    EXPECT_EQ(model.steps().back().kernel, "winograd conv");
  }
}

TEST_P(ConvTranspose, Shapes) {
  check_convolutions(GetParam(), &Case::conv_transpose, {
    kDoubling,
    {.x = {1, 9, 10, 24}, .size = {2}, .outputs = 24, .stride = {2}},
    {.x = {1, 9, 10, 24}, .size = {2}, .outputs = 1, .stride = {2}},
    {.x = {2, 4, 5, 3}, .size = {3}, .outputs = 5, .stride = {2}, .pad = {1}, .after = {0}},
    {.x = {1, 4, 5, 4}, .size = {3}, .outputs = 4, .pad = {1}},
    {.x = {1, 3, 4, 4}, .size = {2, 1}, .outputs = 4, .stride = {3}, .pad = {-1}, .after = {-2}},
    {.x = {1, 4, 5, 4}, .size = {3}, .outputs = 2, .stride = {2, 3}, .pad = {1}, .dilation = {2}},
    {.x = {1, 37, 64}, .size = {16}, .outputs = 32, .stride = {8}, .pad = {4}},
    {.x = {1, 3, 2, 3, 4}, .size = {3}, .outputs = 3, .stride = {2}},
    {.x = {0, 3, 4}, .size = {3}, .outputs = 3, .stride = {2}},
  });
}

TEST_P(ConvTranspose, Groups) {
  check_convolutions(GetParam(), &Case::conv_transpose, {
    {.x = {2, 11, 7}, .size = {3}, .outputs = 7, .stride = {2}, .pad = {1}, .after = {0}, .groups = 7},
    {.x = {1, 5, 5, 8}, .size = {4}, .outputs = 8, .stride = {2}, .pad = {1}, .groups = 8},
    {.x = {1, 4, 5, 12}, .size = {3}, .outputs = 8, .stride = {2}, .groups = 2},
  });
}

const Cases kPools = {
    kHalving,
    {.x = {1, 7, 9, 3}, .size = {2}, .stride = {2}, .after = {1}},
    {.x = {1, 13, 13, 20}, .size = {5}, .pad = {2}},
    {.x = {2, 7, 7, 5}, .size = {7}},
    {.x = {1, 10, 11, 4}, .size = {3, 2}, .stride = {1, 3}, .pad = {1}, .dilation = {2, 3}},
    {.x = {2, 301, 1}, .size = {4}, .stride = {3}, .pad = {2}},
    {.x = {1, 4, 5, 6, 2}, .size = {2, 3, 2}, .stride = {2}, .pad = {1}},
    {.x = {0, 4, 4, 4}, .size = {2}},
};
// clang-format on

TEST_P(Conv, WeightIsAnInput) {
  for (const Case& c : {kDense, kPointwise, kDepthwise}) {
    Args args = c.args(F32);
    args[1].is_constant = false;
    args[1] = args[1].finite();  // it may or may not meet the padding
    check(args, c.conv());
  }
}

TEST_P(Conv, Types) {
  for (DType type : float_types()) {
    for (const Case& c : {kDense, kDepthwise}) check(c.args(type), c.conv());
  }
}

TEST_P(Conv, WithABiasAndRelu6) {
  const Case stem = {.x = {2, 12, 12, 3}, .size = {3}, .outputs = 32, .stride = {2}, .pad = {1}};
  for (const Case& c : {stem, kDense}) {
    for (DType type : {F32, F16}) {
      Args args = c.args(type);
      args.push_back(Arg(type, {c.outputs}).constant());
      check(args, [&](const Values& in) {
        const Value y = in[0].graph().add(op::Conv{c.window(in[0]), 1}, {in[0], in[1]});
        return minimum(maximum(y + in[2], 0), 1.5);
      });
    }
  }
}

TEST_P(Conv, Integers) {
  const Case rgb = {.x = {1, 9, 8, 3}, .size = {3}, .outputs = 5, .stride = {2}, .pad = {1}};
  const Case grouped = {.x = {1, 11, 12}, .size = {3}, .outputs = 4, .pad = {2}, .groups = 2};
  for (const Case& c : {kDense, kPointwise, kDepthwise, rgb, grouped}) {
    for (const auto& [x, w] : {std::pair(U8, I8), {U8, U8}, {I8, I8}}) {
      check({c.args(x)[0], c.args(w)[1], Arg(x, {}), Arg(w, {c.outputs}).constant()}, c.conv());
    }
    // Symmetric weights, and a zero point that is not the middle for all columns alike.
    for (const auto& [w, zero] : {std::pair(I8, 0.0), {U8, 128.0}, {U8, 0.0}}) {
      const Arg zeros = Arg(w, {c.outputs}).values({zero}).constant();
      check({c.args(U8)[0], c.args(w)[1], Arg(U8, {}), zeros}, c.conv());
    }
  }
}

TEST_P(Conv, InContext) {
  for (const Case& c : {kDense, kPointwise, kDepthwise}) check_in_context(c.args(F32), c.conv());
}

TEST_P(Conv, ChangingShapes) {
  for (const Case& c : {kDense, kPointwise, kDepthwise}) check_runs(c.changing(true), c.conv());
}

TEST_P(ConvTranspose, WeightIsAnInput) {
  for (DType type : float_types()) {
    Args args = kDoubling.args(type);
    args[1].is_constant = false;
    args[1] = args[1].finite();  // it may or may not meet the zeros around and between the pixels
    check(args, kDoubling.conv_transpose());
  }
}

TEST_P(ConvTranspose, InContext) {
  check_in_context(kDoubling.args(F32), kDoubling.conv_transpose());
}

TEST_P(ConvTranspose, ChangingShapes) {
  check_runs(kDoubling.changing(true), kDoubling.conv_transpose());
}

TEST_P(Pool, Shapes) {
  for (const Case& c : kPools) {
    const Arg negative = Arg(F32, c.x).between(-9, -1);
    check({negative}, c.pool(op::Pool::Max), kExact);
    check({negative}, c.pool(op::Pool::Mean));
    check({negative}, c.pool(op::Pool::Mean, 1));
    check({Arg(F16, c.x)}, c.pool(op::Pool::Sum));
  }
}

TEST_P(Pool, Types) {
  for (DType type : float_types()) check({Arg(type, kHalving.x)}, kHalving.pool(op::Pool::Mean));
  for (DType type : {F16, BF16, I8, U8}) {
    check({Arg(type, kHalving.x)}, kHalving.pool(op::Pool::Max), kExact);
  }
}

TEST_P(Pool, InContext) { check_in_context({Arg(F32, kHalving.x)}, kHalving.pool(op::Pool::Max)); }

TEST_P(Pool, ChangingShapes) {
  check_runs(kHalving.changing(false), kHalving.pool(op::Pool::Mean));
}

}  // namespace
}  // namespace sanderling::test
