#include <gmock/gmock.h>

#include "api/expect_error.h"
#include "sanderling/sanderling.h"

namespace sanderling {
namespace {

using testing::ElementsAre;

constexpr Device kGpu{DeviceKind::WebGpu};

static_assert(std::is_nothrow_move_constructible_v<Tensor>);

TEST(Tensor, DefaultAndMovedFromAreEmpty) {
  std::vector<Tensor> tensors(2);
  EXPECT_FALSE(tensors[0]);
  EXPECT_EQ(tensors[0].size(), 0);
  expect_error(ErrorCode::InvalidArgument, "default-constructed", [&] { tensors[0].bytes(); });
  expect_error(ErrorCode::InvalidArgument, "default-constructed", [&] { tensors[0].to(kGpu); });

  tensors[0] = Tensor(DType::I32, {2});
  tensors[1] = std::move(tensors[0]);
  tensors.resize(100);
  EXPECT_FALSE(tensors[0]);
  EXPECT_THAT(tensors[1].elements<int32_t>(), ElementsAre(0, 0));
}

TEST(Tensor, CopiesShareElementsButCopyOfDoesNot) {
  const std::vector<float> source = {1, 2};
  const std::vector<Tensor> copies(2, Tensor::copy_of(source, {2}));
  copies[0].elements<float>()[0] = 7;
  EXPECT_THAT(copies[1].elements<const float>(), ElementsAre(7, 2));
  EXPECT_EQ(source[0], 1);
}

TEST(Tensor, AViewHoldsItsOwner) {
  auto memory = std::make_shared<std::vector<int64_t>>(3, 5);
  const std::weak_ptr watched = memory;
  Tensor view =
      Tensor::view_of(DType::I64, {3}, std::as_writable_bytes(std::span(*memory)), memory);
  EXPECT_EQ(view.elements<int64_t>().data(), memory->data());
  memory.reset();
  EXPECT_FALSE(watched.expired());
  view = {};
  EXPECT_TRUE(watched.expired());
}

TEST(Tensor, GoesToTheGpuAndBack) {
  const Tensor on_gpu = Tensor::copy_of(std::vector<uint8_t>{1, 2, 3}, {3}).to(kGpu);
  EXPECT_EQ(on_gpu.device(), kGpu);
  expect_error(ErrorCode::InvalidArgument, "webgpu", [&] { on_gpu.bytes(); });
  const Tensor back = on_gpu.to({});
  EXPECT_THAT(back.elements<uint8_t>(), ElementsAre(1, 2, 3));
}

TEST(Tensor, SurvivesTensorProto) {
  const auto round_trip = [](const Tensor& tensor) {
    const std::string proto = to_tensor_proto(tensor, "x");
    return parse_tensor_proto(std::as_bytes(std::span(proto)));
  };
  const Tensor numbers = round_trip(Tensor::copy_of(std::vector<int16_t>{-1, 300}, {1, 2}));
  EXPECT_THAT(numbers.shape(), ElementsAre(1, 2));
  EXPECT_THAT(numbers.elements<int16_t>(), ElementsAre(-1, 300));
  EXPECT_THAT(round_trip(Tensor({"", "bird"}, {2})).strings(), ElementsAre("", "bird"));
}

TEST(Tensor, RefusesWhatDoesNotFit) {
  const auto code = ErrorCode::InvalidArgument;
  expect_error(code, "12 bytes", [] { Tensor::copy_of(std::vector<float>{1, 2}, {3}); });
  expect_error(code, "float32", [] { Tensor(DType::F32, {1}).elements<int32_t>(); });
  expect_error(code, "2 strings", [] { return Tensor({"a", "b"}, {3}); });
  EXPECT_THROW(Tensor(DType::F32, {-1}), Error);
  EXPECT_THROW(Tensor(DType::F32, {1LL << 40, 1LL << 40}), Error);
}

}  // namespace
}  // namespace sanderling
