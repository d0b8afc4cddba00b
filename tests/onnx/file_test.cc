#include <gtest/gtest.h>

#include <algorithm>

#include "onnx/file/fields.h"
#include "onnx/file/wire.h"
#include "onnx/load.h"

namespace sanderling::onnx {
namespace {

// Each read waits until the test lets it go on, as in a browser.
class SlowSource : public Source {
 public:
  explicit SlowSource(std::string bytes) : bytes_(std::move(bytes)) {}
  uint64_t size() const override { return bytes_.size(); }

  Task<Bytes> read(uint64_t offset, size_t count) const override {
    struct Wait : std::suspend_always {
      std::coroutine_handle<>* waiting;
      void await_suspend(std::coroutine_handle<> handle) const { *waiting = handle; }
    };
    co_await Wait{{}, &waiting};
    bytes_read += count;
    co_return Bytes{std::as_bytes(std::span(bytes_)).subspan(offset, count)};
  }

  mutable std::coroutine_handle<> waiting;
  mutable size_t bytes_read = 0;

 private:
  std::string bytes_;
};

std::string field(uint32_t tag, const std::string& payload) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_bytes(tag, payload);
  return bytes;
}

TEST(Load, WaitsForItsSourceAndSkipsLargeTensors) {
  const Tensor large(DType::F32, {1 << 20});
  const std::string value = field(attribute_field::Name, "value") +
                            field(attribute_field::Tensor, to_tensor_proto(large, ""));
  const std::string node = field(node_field::OpType, "Constant") + field(node_field::Output, "c") +
                           field(node_field::Attribute, value);
  const std::string graph = field(graph_field::Node, node) +
                            field(graph_field::Initializer, to_tensor_proto(large, "w")) +
                            field(graph_field::Output, field(1, "c"));
  const auto source = std::make_shared<SlowSource>(field(model_field::Graph, graph) +
                                                   field(model_field::Opset, "\x10\x15"));

  Constants constants(nullptr);
  auto loading = load(source, constants, {});
  EXPECT_FALSE(loading.done());
  while (!loading.done()) source->waiting.resume();
  EXPECT_EQ(loading.get()->info().weight_bytes, 2 * large.bytes().size());
  EXPECT_LT(source->bytes_read, large.bytes().size() / 16);
}

Tensor parse(const std::string& bytes) {
  return parse_tensor_proto(std::as_bytes(std::span(bytes)));
}

TEST(TensorProto, ComesBackAsItWent) {
  const std::vector<uint8_t> elements = {1, 0, 3, 2, 1};
  for (const DType type : {DType::U8, DType::U4, DType::U2}) {
    const Tensor tensor = Tensor::copy_of(type, {5, 1}, std::as_bytes(std::span(elements)));
    const Tensor back = parse(to_tensor_proto(tensor, "x"));
    EXPECT_EQ(back.dtype(), type);
    EXPECT_EQ(back.shape(), tensor.shape());
    EXPECT_TRUE(std::ranges::equal(back.bytes(), tensor.bytes()));
  }
  const std::vector<std::string> strings = {"", "two"};
  EXPECT_EQ(parse(to_tensor_proto(Tensor(strings, {2}), "")).strings(), strings);
  EXPECT_EQ(parse(to_tensor_proto(Tensor(DType::F32, {0, 3}), "")).shape()[1], 3);
}

TEST(TensorProto, ThatIsCutShortIsAnError) {
  const std::string whole = to_tensor_proto(Tensor(DType::I64, {3}), "x");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(parse(whole.substr(0, size)), Error) << size;
  }
}

}  // namespace
}  // namespace sanderling::onnx
