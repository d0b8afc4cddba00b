// A result that is read both by the next step and by a later one.
#include "support/harness.h"

namespace sanderling::test {
namespace {

SUITE_IN_EVERY_SETTING(Followers);

struct Leader {
  Args args;
  Build build;
};

Value convolved(const Values& x, const Op& op) { return x[0].graph().add(op, x); }

std::vector<Leader> leaders(DType type, int64_t columns) {
  const Arg image(type, {2, 9, 8}), taps = Arg(type, {3, 8, columns}).constant();
  const Arg heads(type, {1, 9, 2, columns});
  const op::Window window{{3}, {1}, {1}, {1}, {9}};
  return {
      {{{type, {19, 40}}, Arg(type, {40, columns}).constant()},
       [](Value a, Value b) { return matmul(a, b); }},
      {{{type, {19, 40}}, Arg(type, {40, columns}).constant(), {type, {19, columns}}},
       [](Value a, Value b, Value residual) { return matmul(a, b) + residual; }},
      {{image, taps}, [=](const Values& x) { return convolved(x, op::Conv{window, 1}); }},
      {{image, taps}, [=](const Values& x) { return convolved(x, op::ConvTranspose{window, 1}); }},
      {{{type, {2, 9, columns}}, Arg(type, {3, 1, columns}).constant()},
       [=](const Values& x) { return convolved(x, op::Conv{window, columns}); }},
      {{{type, {9, columns}}, Arg(I64, {2, 3}).between(-9, 8)},
       [](Value table, Value rows) { return gather(table, rows, 0); }},
      {{{type, {9, columns}}, Arg(I32, {5, 2}).between(0, 8), Arg(F32, {5, 2}).finite()},
       [](const Values& x) { return x[0].graph().add(op::Resize{0}, x); }},
      {{{type, {5, columns}}}, [](Value x) { return norm(x, {1}, true, 1e-5); }},
      {{heads, heads, heads.finite()},
       [](const Values& x) { return x[0].graph().add(op::Attention{0.3F}, x); }},
  };
}

/// A Map that gives an output stays by itself.
Value passed_on(Value x) { return pad(x, op::Pad::Edge, Shape(x.rank(), 1), Shape(x.rank(), 0)); }

/// How many dispatches `follow` adds to its leader's.
uint64_t added_by(Setting setting, const Leader& leader, const std::function<Values(Value)>& follow,
                  const ModelOptions& options = {}) {
  Model alone(setting, leader.build, options);
  alone.run(leader.args);
  Model both(
      setting,
      [&](const Values& x) {
        const Value y = leader.build(x[0].graph(), x)[0];
        Values results = follow(y);
        results.push_back(y);
        return results;
      },
      options);
  both.run(leader.args);
  const uint64_t added = both.statistics().dispatches - alone.statistics().dispatches;
  both.check(leader.args);
  return added;
}

bool is_webgpu(Setting setting) {
  return setting == Setting::WebGpu || setting == Setting::WebGpuDefaultLimits;
}

TEST_P(Followers, AMapTakesNoDispatch) {
  const auto leaky = [](Value y) { return Values{passed_on(maximum(y, y * 0.1))}; };
  for (const auto& [type, columns] : {std::pair(F32, 12), {F16, 7}}) {
    for (const Leader& leader : leaders(type, columns)) {
      const ModelOptions options = {.drafts = GetParam() == Setting::WebGpu && type == F32};
      const uint64_t added = added_by(GetParam(), leader, leaky, options);
      if (is_webgpu(GetParam())) EXPECT_EQ(added, 1);
    }
  }
}

TEST_P(Followers, AMapWithOperandsAndATypeOfItsOwn) {
  const Args args = {{F32, {19, 40}}, Arg(F32, {40, 12}).constant(), {F32, {19, 12}}, {F32, {12}}};
  check(args, [](Value a, Value b, Value residual, Value bias) {
    const Value y = matmul(a, b) + residual;
    return Values{passed_on(cast(y * residual + bias, F16)), y};
  });
}

TEST_P(Followers, AMapSeesThatAHalfHasOverflowed) {
  const Args args = {Arg(F16, {9, 8}).values({200}), Arg(F16, {8, 4}).values({50}).constant()};
  check(args, [](Value a, Value b) {
    const Value y = matmul(a, b);
    return Values{passed_on(y * 0.25), y};
  });
}

TEST_P(Followers, AMapThatReadsOtherElementsStaysApart) {
  check({{F32, {12, 40}}, Arg(F32, {40, 12}).constant()}, [](Value a, Value b) {
    const Value y = matmul(a, b);
    return passed_on(y + swap_axes(y, 0, 1));
  });
}

/// Not the levels, as a rounding in the leader may move one.
Values scale_of(Value y) { return {y.graph().add_all(op::Quantize{}, {y})[1]}; }

TEST_P(Followers, AKernelFindsTheRangeOfItsResult) {
  for (const int64_t columns : {12, 7}) {
    for (const Leader& leader : leaders(F32, columns)) {
      const uint64_t added = added_by(GetParam(), leader, scale_of);
      if (GetParam() == Setting::WebGpu) EXPECT_EQ(added, columns == 12 ? 1 : 2);
    }
  }
}

TEST_P(Followers, OnlyThePartThatIsQuantizedGivesTheRange) {
  check({{F32, {19, 40}}, Arg(F32, {40, 12}).constant()}, [](Value a, Value b) {
    const Value y = matmul(a, b);
    return Values{scale_of(slice(y, 0, 0, 1))[0], y};
  });
}

TEST_P(Followers, ChangingShapes) {
  // Small whole numbers, so that no sum rounds.
  std::vector<Args> runs;
  for (const int64_t rows : {5, 70, 3000, 2}) {
    runs.push_back({Arg(F32, {rows, 8}).values({1, -2, 0, 3, 5, -1, 2}).dynamic({0}),
                    Arg(F32, {8, 12}).values({2, -1, 4, 0, -3}).constant()});
  }
  const auto build = [](Value a, Value b) {
    return a.graph().add_all(op::Quantize{}, {matmul(a, b)});
  };
  check_runs(runs, build);
  check({{F32, {0, 8}}, runs[0][1]}, build);
}

}  // namespace
}  // namespace sanderling::test
