#include "support/harness.h"

namespace sanderling::test {
namespace {

SUITE_IN_EVERY_SETTING(Views);
SUITE_IN_EVERY_SETTING(Concat);

TEST_P(Views, Permute) {
  const std::vector<std::pair<Index, std::vector<int>>> cases = {
      {{33, 65}, {1, 0}},
      {{64, 128}, {1, 0}},
      {{2, 3, 17, 19}, {0, 2, 3, 1}},
      {{2, 7, 7, 40}, {0, 3, 1, 2}},
      {{2, 5, 3, 8}, {0, 2, 1, 3}},
      {{3, 0, 2}, {2, 0, 1}},
      {{2, 3, 2, 1, 3, 2, 2}, {6, 4, 2, 0, 1, 3, 5}},
  };
  for (const auto& [shape, order] : cases) {
    for (DType type : {F32, F16, I8, I64}) {
      check({Arg(type, shape)}, [&](Value x) { return permute(x, order); }, kExact);
    }
  }
}

TEST_P(Views, Slice) {
  struct Case {
    int64_t axis, start, length, step;
  };
  for (Case c : {Case{0, 2, 3, 1}, {1, 1, 9, 1}, {1, 4, 8, 1}, {1, 11, 4, -3}, {0, 4, 0, 1}}) {
    for (DType type : storage_types()) {
      check(
          {Arg(type, {5, 12})},
          [=](Value x) { return slice(x, c.axis, c.start, c.length, c.step); }, kExact);
    }
  }
}

TEST_P(Views, Chains) {
  const std::vector<Build> chains = {
      [](Value x) { return x; },
      [](Value x) { return Values{x, x, reshape(x, {24})}; },
      [](Value x) { return reshape(permute(x, {2, 0, 1}), {8, 3}); },
      [](Value x) { return reshape(broadcast(unsqueeze(x, 1), {2, 5, 3, 4}), {10, 12}); },
      [](Value x) { return flip(slice(flip(x, 2), 2, 1, 2), 0); },
      [](Value x) { return reshape(slice(x + 1, 1, 1, 2), {2, 2, 2, 2}); },
  };
  for (const Build& chain : chains) {
    check({Arg(F32, {2, 3, 4})}, chain);
    check({Arg(I8, {2, 3, 4}).constant()}, chain);
  }
}

TEST_P(Concat, AxesAndTypes) {
  for (int axis : {0, 1, 2}) {
    for (DType type : storage_types()) {
      Args parts;
      for (int64_t length : {1, 0, 4, 2}) parts.emplace_back(type, with({2, 3, 5}, axis, length));
      parts.back().is_constant = true;
      check(parts, [=](const Values& x) { return concat(x, axis); }, kExact);
    }
  }
}

TEST_P(Concat, MorePartsThanAShaderBinds) {
  check(Args(12, Arg(F16, {3, 3})), [](const Values& x) { return concat(x, 1); }, kExact);
}

TEST_P(Concat, PartsThatReadEachOther) {
  const auto densely_connected = [](Value x) {
    for (int layer = 0; layer < 3; ++layer) x = concat({x, apply(Opcode::Tanh, x) * 2}, 1);
    return x;
  };
  check({Arg(F32, {5, 4})}, densely_connected);
  check({Arg(F16, {5, 3})}, densely_connected);
  check({Arg(F32, {5, 4})}, [](Value x) {
    const Value y = x * 3;
    return Values{concat({y, y, x}, 0), concat({x, y}, 1), y};
  });
}

TEST_P(Concat, GrowingCache) {
  const auto run = [](int64_t past) {
    return Args{Arg(F32, {2, past, 4}).dynamic({1}), Arg(F32, {2, 1, 4})};
  };
  check_runs({run(3), run(4), run(70), run(0), run(1)},
             [](Value past, Value next) { return concat({past, next * 2}, 1); });
}

}  // namespace
}  // namespace sanderling::test
