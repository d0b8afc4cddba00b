#include "support/harness.h"

namespace sanderling::test {
namespace {

using op::Combine;

SUITE_IN_EVERY_SETTING(Pad);
SUITE_IN_EVERY_SETTING(Gather);
SUITE_IN_EVERY_SETTING(Scatter);
SUITE_IN_EVERY_SETTING(Resize);

/// Any index that is valid for an axis of this length, negative ones too.
Arg indices_into(int64_t length, DType type, Index shape) {
  return Arg(type, std::move(shape)).between(-static_cast<double>(length), length - 1.0);
}

/// A run with an index out of range fails, and the next one works.
void expect_range_is_checked(Model& model, Args args) {
  const Arg valid = args[1];
  for (double index : {5.0, -6.0, 0x1p32, -0x1p32}) {
    args[1] = valid.values({0, index, 1});
    try {
      model.run(args);
      ADD_FAILURE() << "index " << index << " was accepted";
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::InvalidArgument) << error.what();
    }
    args[1] = valid;
    model.check(args);
  }
}

Build padding(op::Pad::Mode mode, const Index& before, const Index& after) {
  return [=](const Values& x) {
    const Value fill = mode == op::Pad::Fill && x.size() > 1 ? x[1] : Value();
    return pad(x[0], mode, to_shape(before), to_shape(after), fill);
  };
}

TEST_P(Pad, Modes) {
  struct Case {
    Index shape, before, after;
  };
  const std::vector<Case> cases = {
      {{5}, {2}, {3}},
      {{3}, {8}, {11}},
      {{1, 4}, {2, 0}, {1, 1}},
      {{2, 5, 6, 8}, {0, 1, 2, 0}, {0, 2, 1, 0}},
      {{2, 3, 7, 9}, {1, 0, -2, 3}, {0, 1, 2, -4}},
  };
  for (auto mode : {op::Pad::Fill, op::Pad::Edge, op::Pad::Reflect, op::Pad::Wrap}) {
    SCOPED_TRACE(int{mode});
    for (const Case& c : cases) {
      check({Arg(F32, c.shape), Arg(F32, {})}, padding(mode, c.before, c.after), kExact);
    }
  }
  check({Arg(F32, {0, 3}), Arg(F32, {})}, padding(op::Pad::Fill, {1, 0}, {2, 1}), kExact);
  check({Arg(F32, {0, 3})}, padding(op::Pad::Edge, {0, 2}, {0, 1}), kExact);
}

TEST_P(Pad, Types) {
  for (DType type : storage_types()) {
    const Arg x(type, {3, 5});
    check({x, Arg(type, {}).constant()}, padding(op::Pad::Fill, {1, 1}, {0, 3}), kExact);
    check({x}, padding(op::Pad::Reflect, {0, 3}, {2, 1}), kExact);
  }
}

TEST_P(Pad, InContext) {
  check_in_context({Arg(F32, {2, 5, 8})}, padding(op::Pad::Edge, {0, 2, 0}, {1, 1, 0}));
}

TEST_P(Pad, ChangingShapes) {
  const auto run = [](int64_t length) { return Args{Arg(F32, {2, length}).dynamic({1})}; };
  check_runs({run(5), run(8), run(301), run(2)},
             [](Value x) { return pad(x, op::Pad::Reflect, {0, x.dim(1) + 1}, {0, 3}); });
}

Build gathering(int axis) {
  return [=](Value x, Value indices) { return gather(x, indices, axis); };
}

TEST_P(Gather, Shapes) {
  struct Case {
    Index shape;
    int axis;
    Index indices;
  };
  const std::vector<Case> cases = {
      {{7}, 0, {}},        {{7}, 0, {1031}},        {{50, 384}, 0, {2, 9}}, {{50, 7}, 0, {5}},
      {{3, 11, 8}, 1, {}}, {{3, 11, 5}, 1, {2, 3}}, {{3, 4, 11}, 2, {6}},   {{1, 1}, 1, {3}},
      {{5, 3}, 0, {0}},    {{0, 5, 3}, 1, {4}},
  };
  for (const Case& c : cases) {
    for (DType type : {I32, I64}) {
      check({Arg(F32, c.shape), indices_into(c.shape[c.axis], type, c.indices)}, gathering(c.axis),
            kExact);
    }
  }
}

TEST_P(Gather, Types) {
  for (DType type : storage_types()) {
    check({Arg(type, {9, 8}).constant(), indices_into(9, I64, {5})}, gathering(0), kExact);
    check({Arg(type, {3, 9}), indices_into(9, I64, {5}).constant()}, gathering(1), kExact);
  }
}

TEST_P(Gather, InContext) {
  check_in_context({Arg(F32, {2, 9, 8}), indices_into(9, I64, {2, 3})}, gathering(1));
}

TEST_P(Gather, ChangingShapes) {
  const auto run = [](int64_t rows, int64_t count) {
    return Args{Arg(F32, {rows, 12}).dynamic({0}), indices_into(rows, I64, {count}).dynamic({0})};
  };
  check_runs({run(5, 3), run(90, 200), run(2, 0), run(3, 2)}, gathering(0));
}

TEST_P(Gather, IndexOutOfRange) {
  Model model(GetParam(), gathering(0));
  expect_range_is_checked(model, {Arg(F32, {5, 4}), indices_into(5, I64, {3})});
}

Build scattering(Combine combine) {
  return [=](const Values& x) { return x[0].graph().add(op::Scatter{combine}, x); };
}

Args scatter_args(DType type, const Index& shape, int64_t count) {
  return {Arg(type, shape), indices_into(shape[0], I64, {count}), Arg(type, with(shape, 0, count))};
}

TEST_P(Scatter, CombinesDuplicatesInOrder) {
  for (Combine combine :
       {Combine::Replace, Combine::Sum, Combine::Product, Combine::Min, Combine::Max}) {
    SCOPED_TRACE(static_cast<int>(combine));
    for (DType type : {F32, F16, I8, I32, I64}) {
      check(scatter_args(type, {7, 3}, 12), scattering(combine));
    }
  }
}

TEST_P(Scatter, Shapes) {
  const std::vector<std::pair<Index, int64_t>> cases = {
      {{1}, 1}, {{1}, 300}, {{1000}, 3}, {{301}, 2000}, {{6, 2, 8}, 4}, {{4, 3}, 0}, {{4, 0}, 2},
  };
  for (const auto& [shape, count] : cases) {
    check(scatter_args(F32, shape, count), scattering(Combine::Replace), kExact);
    check(scatter_args(I32, shape, count), scattering(Combine::Sum));
  }
}

TEST_P(Scatter, Types) {
  for (DType type : storage_types()) {
    Args args = scatter_args(type, {11}, 5);
    args[1].dtype = I32;
    check(args, scattering(Combine::Replace), kExact);
  }
}

TEST_P(Scatter, InContext) {
  check_in_context(scatter_args(F32, {6, 2, 4}, 5), scattering(Combine::Sum));
}

TEST_P(Scatter, ChangingShapes) {
  const auto run = [](int64_t rows, int64_t count) {
    Args args = scatter_args(F32, {rows, 4}, count);
    for (Arg& arg : args) arg = arg.dynamic({0});
    return args;
  };
  check_runs({run(5, 3), run(5, 3), run(90, 200), run(2, 0), run(3, 2)}, scattering(Combine::Sum));
}

TEST_P(Scatter, IndexOutOfRange) {
  Model model(GetParam(), scattering(Combine::Replace));
  expect_range_is_checked(model, scatter_args(F32, {5, 4}, 3));
}

Build resizing(int axis) {
  return [=](const Values& x) { return x[0].graph().add(op::Resize{axis}, x); };
}

Args resize_args(const Arg& x, int axis, int64_t length, int64_t taps) {
  return {x, Arg(I32, {length, taps}).between(0, x.shape[axis] - 1.0), Arg(F32, {length, taps})};
}

TEST_P(Resize, Shapes) {
  struct Case {
    Index shape;
    int axis;
    int64_t length, taps;
  };
  const std::vector<Case> cases = {
      {{5}, 0, 300, 2},         {{2, 3, 5, 7}, 2, 9, 2}, {{2, 3, 5, 7}, 3, 4, 4},
      {{2, 5, 6, 8}, 1, 11, 1}, {{2, 40, 4}, 1, 3, 27},  {{0, 4}, 1, 8, 2},
  };
  for (const Case& c : cases) {
    for (DType type : float_types()) {
      check(resize_args(Arg(type, c.shape), c.axis, c.length, c.taps), resizing(c.axis));
    }
  }
}

TEST_P(Resize, InContext) {
  check_in_context(resize_args(Arg(F32, {2, 5, 8}), 1, 9, 2), resizing(1));
}

}  // namespace
}  // namespace sanderling::test
