#include "graph/build.h"

#include <gmock/gmock.h>

#include "graph/layout.h"
#include "providers/cpu/provider.h"

namespace sanderling {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Building : public testing::Test {
 protected:
  Value input(DType type, Shape shape) { return graph.add(op::Input{inputs++, {type, shape}}, {}); }
  /// A constant that stays in its source, and holds 0, 1, 2, ...
  Value weight(const std::vector<int64_t>& shape) {
    auto elements = std::make_shared<std::vector<float>>(product(to_shape(shape)).value());
    for (size_t i = 0; i < elements->size(); ++i) (*elements)[i] = static_cast<float>(i);
    const auto source = source_of({std::as_bytes(std::span(*elements)), elements});
    return constant(graph, constants.add(F32, shape, source, 0));
  }

  Constants constants{cpu::make_evaluator()};
  Graph graph{constants};
  Dim seq = graph.symbols.add_length("seq", 6);
  int inputs = 0;
};

TEST_F(Building, ShapeArithmeticBecomesExpressions) {
  const Value shape = literal(graph, I64, {3}, {2, seq, 384});
  const Value length = gather(shape, integer(graph, I64, 1), 0);
  const Value joined = concat({unsqueeze(length * 4 / 2, 0), slice(shape, 0, 2, 1)}, 0);
  ASSERT_TRUE(joined.as<op::Literal>());
  EXPECT_THAT(joined.as<op::Literal>()->elements, ElementsAre(seq * 2, 384));
  EXPECT_TRUE(gather(shape, integer(graph, I64, -1), 0).constant());
}

TEST_F(Building, ShapeArithmeticGoesThroughFloats) {
  const Value halved = cast(apply(Opcode::Ceil, integer(graph, F32, seq) * 0.5), I64);
  const Dim length = halved.as<op::Literal>()->elements[0];
  graph.symbols.assign(std::vector<int64_t>{9});
  EXPECT_TRUE(graph.symbols.guards().hold());
  EXPECT_EQ(length.value(), 5);
}

TEST_F(Building, WorkOnWeightsIsARecipeThatReadsNothingYet) {
  uint64_t read = 0;
  constants.on_read = [&](uint64_t bytes) { read += bytes; };
  const Value stored = weight({40, 30});
  const Value packed = swap_axes(stored, 0, 1) * 2;
  ASSERT_TRUE(packed.constant());
  EXPECT_EQ(read, 0);
  EXPECT_THROW(constants.read(packed.constant()), NeedsConstant);

  EXPECT_EQ(constants.load(packed.constant()).get().elements<float>()[1], 60);
  EXPECT_EQ(read, 40 * 30 * 4);
  EXPECT_FALSE(packed.constant()->resident);

  Graph later(constants);
  EXPECT_EQ((swap_axes(constant(later, stored.constant()), 0, 1) * 2).constant(),
            packed.constant());
}

TEST_F(Building, AConstantThatWouldGrowMuchIsNotFolded) {
  EXPECT_FALSE((weight({2000, 1}) + weight({1, 2000})).constant());
}

TEST_F(Building, AMapIsComputedBeforeItIsBroadcast) {
  const Value mask = cast(broadcast(input(Bool, {1, seq}), {seq, seq}), F32) * 3;
  EXPECT_THAT(without_broadcast(mask).shape(), ElementsAre(1, seq));
}

TEST_F(Building, ViewsAreStridesWhereTheyCanBe) {
  const Value x = input(F32, {seq, 36});
  const Value heads = swap_axes(reshape(slice(x, 1, 12, 12), {seq, 3, 4}), 0, 1);
  const View view = view_of(heads);
  EXPECT_EQ(view.base, x);
  EXPECT_THAT(view.layout.strides, ElementsAre(4, 36, 1));
  EXPECT_EQ(view.layout.offset, 12);
  const Value merged = reshape(heads, {seq * 3, 4});
  EXPECT_EQ(view_of(merged).base, merged);
}

TEST_F(Building, ErrorsSayWhatDidNotFit) {
  const Value x = input(F32, {seq, 4});
  const auto fails = [](const char* part) { return ThrowsMessage<Error>(HasSubstr(part)); };
  EXPECT_THAT([&] { x + input(F32, {5, 4}); }, fails("[6, 4] and [5, 4] do not broadcast"));
  EXPECT_THAT([&] { x + input(I64, {4}); }, fails("float32 and int64 differ"));
  EXPECT_THAT([&] { matmul(x, x); }, fails("inner lengths 4 and 6 differ"));
  EXPECT_THAT([&] { reshape(x, {5, 5}); }, fails("cannot take the shape [5, 5]"));
  EXPECT_THAT([&] { slice(x, 1, 2, 3); }, fails("outside its axis"));
  EXPECT_THAT([&] { softmax(x, 2); }, fails("axis 2 is out of range"));
  EXPECT_THAT([&] { broadcast(x, {1 << 30, 1 << 30, seq, 4}); }, fails("past the limit"));
}

}  // namespace
}  // namespace sanderling
