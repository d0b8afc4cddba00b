#include <gmock/gmock.h>

#include "base/seat.h"
#include "engine/rig.h"

namespace sanderling::test {
namespace {

using testing::ElementsAre;

class Stages : public testing::TestWithParam<bool> {
 protected:
  Stages() {
    if (GetParam()) rig.use_gpu();
  }
  template <class Model>
  void start(Model model) {
    using Kind = std::conditional_t<std::is_invocable_v<Model, Value>, std::function<Value(Value)>,
                                    Rig::Trace>;
    rig.start(Kind(model), /*cpu_fallback=*/!GetParam());
  }
  Rig rig;
};
INSTANTIATE_TEST_SUITE_P(, Stages, testing::Bool(),
                         [](const auto& test) { return test.param ? "webgpu" : "cpu"; });

Tensor number(int64_t value) { return Tensor::copy_of(std::vector{value}, {}); }

TEST_P(Stages, ANewLengthCostsNoCompile) {
  start([](Value x) { return flip(x, 0) * x.dim(0); });
  EXPECT_THAT(rig.run({vector_of({1, 2})}), ElementsAre(4, 2));
  EXPECT_THAT(rig.run({vector_of({1, 2, 3})}), ElementsAre(9, 6, 3));
  EXPECT_THAT(rig.run({vector_of({})}), ElementsAre());
  EXPECT_THAT(rig.run({vector_of({5})}), ElementsAre(5));
  EXPECT_EQ(rig.statistics.compiles, 1);
}

TEST_P(Stages, EachSideOfAGuardIsCompiledOnce) {
  start([](Value x) { return decide_less(x.dim(0), 3) ? -x : x + 1; });
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(rig.run({vector_of({1, 2})}), ElementsAre(-1, -2));
    EXPECT_THAT(rig.run({vector_of({1, 2, 3})}), ElementsAre(2, 3, 4));
  }
  EXPECT_EQ(rig.statistics.compiles, 2);
}

/// A model that is compiled for each length.
Value times_its_length(Value x) { return x * static_cast<double>(pin(x.dim(0))); }

TEST_P(Stages, ManyVariantsInRotationAreCompiledAndBoundOnce) {
  start([](Value x) { return slice(x, 0, 0, std::min<int64_t>(pin(x.dim(0)), 2)) + 1; });
  uint64_t binds = 0;
  for (int round = 0; round < 2; ++round) {
    binds = rig.statistics.binds;
    for (size_t length = 2; length < 42; ++length) {
      EXPECT_THAT(rig.run({vector_of(std::vector<float>(length, 1))}), ElementsAre(2, 2));
    }
  }
  EXPECT_EQ(rig.statistics.compiles, 40);
  EXPECT_EQ(rig.statistics.binds, binds);
}

TEST(Variants, ARotationOfMoreVariantsThanAreKeptSeldomCompiles) {
  constexpr uint64_t kVariants = 135, kRounds = 4;
  Rig rig;
  rig.start(times_its_length);
  for (uint64_t run = 0; run < kVariants * kRounds; ++run) {
    const size_t length = 1 + run % kVariants;
    EXPECT_EQ(rig.run({vector_of(std::vector<float>(length, 1))}).at(0), length);
  }
  EXPECT_GT(rig.statistics.compiles, kVariants);
  EXPECT_LT(rig.statistics.compiles, kVariants * 3 / 2);
}

TEST_P(Stages, SeatsShareThePlanAndKeepTheirOwnLengths) {
  start([](Value x) { return flip(x - reduce(op::Reduce::Max, x, {0}), 0) * x.dim(0); });
  const auto run_in = [&](int seat, const std::vector<float>& x) {
    const InSeat in_seat(seat);
    return rig.run({vector_of(x)});
  };
  EXPECT_THAT(run_in(0, {1, 2}), ElementsAre(0, -2));
  const uint64_t one_seat = rig.statistics.plan_bytes, pipelines = rig.statistics.pipelines;
  EXPECT_THAT(run_in(5, {1, 2, 3}), ElementsAre(0, -3, -6));
  EXPECT_THAT(run_in(0, {5, 2}), ElementsAre(-6, 0));
  EXPECT_EQ(rig.statistics.compiles, 1);
  EXPECT_EQ(rig.statistics.pipelines, pipelines);
  EXPECT_GT(rig.statistics.plan_bytes, one_seat);

  const InSeat in_seat(5);
  rig.engine->vacate();
  rig.cpu->vacate();
  EXPECT_EQ(rig.statistics.plan_bytes, one_seat);
}

TEST_P(Stages, AnElementOfAnInputBecomesASymbol) {
  start([](Tracer& tracer, int) {
    const Dim count = tracer.elements(tracer.read(1) - 1)[0];
    tracer.write(Rig::kOutput, -slice(tracer.read(0), 0, 0, count));
    return tracer.finish(Stage::kEnd);
  });
  const Tensor x = vector_of({1, 2, 3});
  EXPECT_THAT(rig.run({x, number(3)}), ElementsAre(-1, -2));
  EXPECT_THROW(rig.run({x, number(9)}), Error);
  EXPECT_THAT(rig.run({x, number(4)}), ElementsAre(-1, -2, -3));
  EXPECT_EQ(rig.statistics.compiles, 1);
}

TEST_P(Stages, AComputedValueEndsAStage) {
  start([](Tracer& tracer, int entry) {
    const Value x = tracer.read(0);
    const Value best =
        entry == 0 ? tracer.graph().add(op::ArgReduce{0, true, false}, {x}) : tracer.read(2);
    try {
      tracer.write(Rig::kOutput, slice(x, 0, 0, tracer.elements(best)[0]) * 2);
      return tracer.finish(Stage::kEnd);
    } catch (const NeedsComputing&) {
      tracer.write(2, best);
      return tracer.finish(1);
    }
  });
  EXPECT_THAT(rig.run({vector_of({1, 2, 9, 3})}), ElementsAre(2, 4));
  EXPECT_THAT(rig.run({vector_of({1, 2, 3, 9, 4})}), ElementsAre(2, 4, 6));
  EXPECT_EQ(rig.statistics.compiles, 2);
}

TEST_P(Stages, ALoopReusesItsBodyAsWhatItCarriesGrows) {
  constexpr int kCounter = 2;
  start([](Tracer& tracer, int entry) {
    Graph& graph = tracer.graph();
    if (entry == 0) {
      tracer.write(kCounter, integer(graph, DType::I64, 0), true);
      tracer.write(Rig::kOutput, constant(graph, vector_of({0})), true);
      return tracer.finish(1);
    }
    const Value counter = tracer.read(kCounter);
    if (!decide_less(tracer.elements(counter)[0], tracer.elements(tracer.read(0))[0])) {
      return tracer.finish(Stage::kEnd);
    }
    const Value square = unsqueeze(cast(counter * counter, DType::F32), 0);
    tracer.write(Rig::kOutput, concat({tracer.read(Rig::kOutput), square}, 0), true);
    tracer.write(kCounter, counter + 1, true);
    return tracer.finish(1);
  });
  EXPECT_THAT(rig.run({number(4)}), ElementsAre(0, 0, 1, 4, 9));
  const uint64_t compiles = rig.statistics.compiles;
  EXPECT_LE(compiles, 4);
  EXPECT_EQ(rig.run({number(300)}).back(), 299 * 299);
  EXPECT_EQ(rig.statistics.compiles, compiles);
}

TEST_P(Stages, AShapeThatTheDataDecidesCostsNoCompile) {
  const auto positives = [](std::span<AnyValue> in) {
    const std::span elements = std::get<Tensor>(in[0]).elements<float>();
    std::vector<float> kept(elements.begin(), elements.end());
    std::erase_if(kept, [](float x) { return x <= 0; });
    return std::vector<AnyValue>{vector_of(kept)};
  };
  rig.start([&](Tracer& tracer, int entry) {
    if (entry == 0) return tracer.finish(1, Call{nullptr, {0}, {1}, positives});
    tracer.write(Rig::kOutput, tracer.read(1) * 2);
    return tracer.finish(Stage::kEnd);
  });
  EXPECT_THAT(rig.run({vector_of({1, -2, 3, -4})}), ElementsAre(2, 6));
  EXPECT_THAT(rig.run({vector_of({1, 2, 3, -4})}), ElementsAre(2, 4, 6));
  EXPECT_EQ(rig.statistics.compiles, 2);
}

TEST_P(Stages, OutputsShareMemoryWithNothing) {
  start([](Value x) { return decide_less(x.dim(0), 2) ? x : x + 1; });
  const Tensor one = vector_of({1});
  EXPECT_NE(std::get<Tensor>(rig.begin({one}).get()[0]).bytes().data(), one.bytes().data());
  const std::vector<AnyValue> earlier = rig.begin({vector_of({1, 2})}).get();
  rig.run({vector_of({7, 8})});
  EXPECT_THAT(Rig::floats(earlier), ElementsAre(2, 3));
}

/// Answers each read only when it is told to, as a browser's Blob would.
class SlowSource : public Source {
 public:
  uint64_t size() const override { return elements_.size() * sizeof(float); }
  Task<Bytes> read(uint64_t offset, size_t count) const override {
    struct Wait : std::suspend_always {
      std::coroutine_handle<>* slot;
      void await_suspend(std::coroutine_handle<> reader) const { *slot = reader; }
    };
    co_await Wait{{}, &waiting_};
    co_return Bytes{std::as_bytes(std::span(elements_)).subspan(offset, count)};
  }
  bool answer() {
    const std::coroutine_handle<> reader = std::exchange(waiting_, nullptr);
    if (reader) reader.resume();
    return reader != nullptr;
  }

 private:
  std::vector<float> elements_ = {2, 10, 20};
  mutable std::coroutine_handle<> waiting_;
};

class Waiting : public Stages {
 protected:
  Waiting() {
    const Constant* count = rig.constants.add(DType::F32, {}, source, 0);
    const Constant* bias = rig.constants.add(DType::F32, {2}, source, sizeof(float));
    start([=](Tracer& tracer, int) {
      const Dim length = tracer.elements(cast(constant(tracer.graph(), count), DType::I64))[0];
      tracer.write(Rig::kOutput,
                   slice(tracer.read(0), 0, 0, length) + constant(tracer.graph(), bias));
      return tracer.finish(Stage::kEnd);
    });
  }
  std::shared_ptr<SlowSource> source = std::make_shared<SlowSource>();
};
INSTANTIATE_TEST_SUITE_P(, Waiting, testing::Bool(),
                         [](const auto& test) { return test.param ? "webgpu" : "cpu"; });

TEST_P(Waiting, CompileAndBindSuspendAndResume) {
  Task<std::vector<AnyValue>> run = rig.begin({vector_of({1, 2, 3})});
  EXPECT_EQ(rig.statistics.compiles, 0);
  ASSERT_TRUE(source->answer());
  EXPECT_EQ(rig.statistics.compiles, 1);
  EXPECT_FALSE(run.done());
  ASSERT_TRUE(source->answer());
  EXPECT_THAT(Rig::floats(run.get()), ElementsAre(11, 22));
  EXPECT_THAT(rig.run({vector_of({3, 4})}), ElementsAre(13, 24));
}

TEST_P(Waiting, ACancelledRunLeavesTheEngineUsable) {
  Task<std::vector<AnyValue>> run = rig.begin({vector_of({1, 2})});
  rig.cancel = true;
  while (source->answer()) continue;
  EXPECT_THAT([&] { run.get(); },
              testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::Cancelled)));
  rig.cancel = false;
  EXPECT_THAT(rig.run({vector_of({1, 2})}), ElementsAre(11, 22));
}

}  // namespace
}  // namespace sanderling::test
