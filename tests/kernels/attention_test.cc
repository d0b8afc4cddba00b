#include <cmath>

#include "support/harness.h"

namespace sanderling::test {
namespace {

SUITE_IN_EVERY_SETTING(Attention);

struct Case {
  int64_t batch, queries, keys, heads, kv_heads, size, value_size;

  Args args(DType type) const {
    return {Arg(type, {batch, queries, heads, size}).between(-2, 2),
            Arg(type, {batch, keys, kv_heads, size}).between(-2, 2),
            Arg(type, {batch, keys, kv_heads, value_size}).finite()};
  }
  Args args(const Arg& bias) const {
    Args all = args(bias.dtype);
    all.push_back(bias);
    return all;
  }
};

/// If `causal`, the last query sees every key but the last `hidden`.
Build attending(bool causal = false, int64_t hidden = 0) {
  return [=](const Values& in) {
    const Value q = in[0];
    const Dim keys = in[1].dim(1);
    Values operands = in;
    if (in.size() > 3) operands[3] = broadcast(in[3], {q.dim(0), q.dim(2), q.dim(1), keys});
    const Dim offset = causal ? keys - q.dim(1) - hidden : 0;
    return q.graph().add(op::Attention{0.2F, causal, offset}, operands);
  };
}

const Case kSmall = {2, 9, 12, 2, 2, 16, 16};

TEST_P(Attention, Shapes) {
  const std::vector<Case> cases = {
      {1, 1, 1, 1, 1, 1, 1},      {2, 5, 7, 3, 3, 5, 3},      {1, 64, 64, 2, 2, 32, 32},
      {1, 67, 131, 2, 2, 64, 64}, {2, 17, 33, 4, 2, 40, 24},  {1, 20, 20, 4, 1, 128, 128},
      {1, 1, 300, 4, 2, 64, 64},  {1, 3, 1100, 1, 1, 16, 16}, {1, 9, 9, 1, 1, 512, 512},
      {1, 0, 4, 2, 2, 8, 8},      {1, 3, 0, 2, 2, 8, 8},
  };
  for (const Case& c : cases) {
    check(c.args(F32), attending());
    check(c.args(F16), attending(true));
  }
}

TEST_P(Attention, Types) {
  for (DType type : float_types()) check(kSmall.args(Arg(type, {9, 12})), attending());
}

TEST_P(Attention, Biases) {
  for (const Case& c : {kSmall, Case{2, 35, 70, 2, 1, 32, 32}, Case{2, 1, 70, 2, 1, 32, 32}}) {
    const Arg padding = Arg(F32, {c.batch, 1, 1, c.keys});
    check(c.args(Arg(F32, {c.batch, c.heads, c.queries, c.keys})), attending(true));
    check(c.args(Arg(F32, {c.queries, c.keys}).constant()), attending());
    check(c.args(padding.values({-INFINITY, -INFINITY, 0})), attending());
    check(c.args(padding.values({0, -3.4028234e38, 0})), attending());
  }
}

TEST_P(Attention, QueriesThatSeeNothingGiveZeros) {
  check(kSmall.args(Arg(F32, {9, 1}).values({0, -INFINITY})), attending());
  check(kSmall.args(F32), attending(true, 7));
}

TEST_P(Attention, KeysHiddenForWholeTiles) {
  std::vector<double> mask(200, -INFINITY);
  mask[150] = mask[170] = 0;
  for (int64_t queries : {1, 20}) {
    check(Case{1, queries, 200, 1, 1, 16, 16}.args(Arg(F32, {200}).values(mask)), attending());
  }
}

TEST_P(Attention, WhatCudnnTakes) {
  const auto check_halves = [](const Args& args) {
    Model model(GetParam(), attending());
    model.check(args);
    if (GetParam() != Setting::Cuda) return;
    EXPECT_EQ(model.steps().back().kernel, "cuDNN attention");
  };
  const Case c = {2, 40, 72, 4, 2, 32, 32};
  check_halves(c.args(F16));
  check_halves(Case{1, 67, 131, 2, 2, 64, 64}.args(F16));
  check_halves(c.args(Arg(F16, {2, 4, 40, 72})));
  check_halves(c.args(Arg(F16, {2, 1, 1, 72}).values({-INFINITY, 0, -65504})));
  check_halves(c.args(Arg(F16, {2, 1, 1, 72}).values({-INFINITY})));
}

TEST_P(Attention, PromptsInHalves) {
  for (const Case& c :
       {Case{2, 70, 150, 4, 2, 64, 64}, {1, 9, 40, 1, 1, 22, 41}, {1, 20, 70, 2, 1, 256, 256}}) {
    check(c.args(F16), attending(true, 3));
  }
}

TEST_P(Attention, LargeScores) {
  check(kSmall.args(Arg(F32, {9, 12}).between(95, 100)), attending());
  check(kSmall.args(Arg(F32, {9, 12}).between(-125, -120)), attending());
}

TEST_P(Attention, WindowsCapsAndSinks) {
  for (const Case& c : {Case{2, 40, 90, 4, 2, 16, 16}, Case{2, 1, 1700, 4, 2, 16, 16}}) {
    const auto check_with = [&](op::Attention attention) {
      Args args = c.args(F32);
      if (attention.sinks) args.push_back(Arg(F32, {c.heads}).between(-3, 3));
      attention.scale = 0.5F;
      attention.causal = true;
      attention.causal_offset = c.keys - c.queries;
      check(args, [=](const Values& in) { return in[0].graph().add(attention, in); });
    };
    check_with({.most_keys = 1});
    check_with({.most_keys = 37, .sinks = true});
    check_with({.softcap = 1.5F, .sinks = true});
  }
}

TEST_P(Attention, RaggedRowsIgnoreWhatLiesPastTheirEnds) {
  for (const Case& c : {Case{3, 9, 90, 2, 1, 8, 8}, Case{3, 1, 900, 2, 1, 8, 8}}) {
    const std::vector<double> ends = {static_cast<double>(c.keys), 41, 0};
    std::vector<double> cache;
    for (int64_t i = 0; i < c.batch * c.keys * c.size; ++i) {
      const int64_t key = i / c.size;
      const bool is_filled = static_cast<double>(key % c.keys) < ends[key / c.keys];
      cache.push_back(is_filled ? std::sin(static_cast<double>(i)) : NAN);
    }
    Args args = c.args(F32);
    for (const int operand : {1, 2}) args[operand] = args[operand].values(cache);
    args.push_back(Arg(I32, {c.batch}).values(ends));
    for (const bool causal : {false, true}) {
      const op::Attention attention{.scale = 0.5,
                                    .causal = causal,
                                    .causal_offset = c.keys - c.queries,
                                    .most_keys = causal ? std::optional(30) : std::nullopt,
                                    .ragged = true};
      check(args, [=](const Values& in) { return in[0].graph().add(attention, in); });
    }
  }
}

TEST_P(Attention, ProductsPastFloat16) {
  const Arg large = Arg(F16, {1, 9, 1, 64}).values({300, 301, 299, 302, 298});
  for (const int64_t queries : {1, 9}) {
    check({Arg(F16, {1, queries, 1, 64}).values({256}), large, Arg(F16, large.shape).finite()},
          attending());
  }
}

TEST_P(Attention, HeadsFirst) {
  const Arg x(F32, {2, 3, 21, 16});
  check({x, x, x}, [](Value q, Value k, Value v) {
    const Values operands = {swap_axes(q, 1, 2), swap_axes(k, 1, 2), swap_axes(v, 1, 2)};
    return swap_axes(attending()(q.graph(), operands)[0], 1, 2);
  });
}

TEST_P(Attention, InContext) {
  check_in_context(kSmall.args(Arg(F32, {2, 2, 9, 12})), attending());
}

TEST_P(Attention, PromptThenDecoding) {
  std::vector<Args> runs;
  for (const auto& [queries, keys] :
       {std::pair(5, 5), {1, 6}, {1, 7}, {40, 47}, {1, 600}, {2, 3}}) {
    runs.push_back(Case{1, queries, keys, 4, 2, 16, 16}.args(F32));
    for (Arg& arg : runs.back()) arg = arg.dynamic({1});
  }
  check_runs(runs, attending(true));
}

}  // namespace
}  // namespace sanderling::test
