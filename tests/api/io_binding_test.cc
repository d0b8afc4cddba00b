#include <gmock/gmock.h>

#include <protozero/pbf_writer.hpp>
#include <thread>

#include "api/expect_error.h"
#include "sanderling/sanderling.h"
#include "session/native/device_tensors.h"

namespace sanderling {
namespace {

using protozero::pbf_writer;
using testing::ElementsAre;

constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;

struct Operation {
  const char* op_type;
  std::vector<const char*> inputs;
  const char* output;
};

/// An ONNX file whose nodes each give an output. Its values are vectors, or rows of this width.
std::string model_of(DType type, const std::vector<const char*>& inputs,
                     const std::vector<Operation>& operations, int width = 0) {
  std::string graph_bytes;
  pbf_writer graph(graph_bytes);
  const auto declare = [&](int field, const char* name) {
    pbf_writer value(graph, field);
    value.add_string(1, name);
    pbf_writer any_type(value, 2);
    pbf_writer tensor(any_type, 1);
    tensor.add_int32(1, static_cast<int>(type));
    pbf_writer shape(tensor, 2);
    pbf_writer(shape, 1).add_string(2, name);
    if (width > 0) pbf_writer(shape, 1).add_int64(1, width);
  };
  for (const char* name : inputs) declare(11, name);
  for (const auto& [op_type, operands, output] : operations) {
    declare(12, output);
    pbf_writer node(graph, 1);
    for (const char* name : operands) node.add_string(1, name);
    node.add_string(2, output);
    node.add_string(4, op_type);
    if (std::string_view(op_type) != "Concat") continue;
    pbf_writer axis(node, 5);
    axis.add_string(1, "axis");
    axis.add_int64(3, 0);
    axis.add_int32(20, 2);
  }
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(1, 10);
  pbf_writer(model, 8).add_int64(2, 21);
  model.add_message(7, graph_bytes);
  return bytes;
}

Tensor floats(const std::vector<float>& elements) {
  return Tensor::copy_of(elements, {std::ssize(elements)});
}

std::vector<float> floats_of(const SharedValue& value) {
  const Tensor on_cpu = value.tensor().to({});
  return {on_cpu.elements<float>().begin(), on_cpu.elements<float>().end()};
}

class BindingOn : public testing::TestWithParam<std::string> {
 protected:
  static Session open(const std::string& model) {
    SessionOptions options{.providers = {{GetParam()}}};
    if (GetParam() != "cpu") options.config["session.disable_cpu_ep_fallback"] = "1";
    return Session(std::as_bytes(std::span(model)), options);
  }

  Session session =
      open(model_of(DType::F32, {"x"}, {{"Neg", {"x"}, "neg"}, {"Abs", {"x"}, "abs"}}));
  Device device = session.device().device;
  IoBinding binding{session};
};

INSTANTIATE_TEST_SUITE_P(, BindingOn, testing::Values("cpu", "webgpu"),
                         [](const auto& info) { return info.param; });

TEST_P(BindingOn, OutputsKeepTheirPlacesWhenBoundAgain) {
  binding.bind_input("x", floats({-1, 2}));
  const SharedValue dropped = floats({0, 0});
  binding.bind_output("abs", dropped);
  binding.bind_output("neg");
  binding.bind_output("abs", device);
  binding.run(session);
  EXPECT_THAT(binding.output_names(), ElementsAre("abs", "neg"));
  const std::vector<SharedValue> outputs = binding.outputs();
  EXPECT_EQ(outputs.at(0).tensor().device(), device);
  EXPECT_EQ(outputs.at(1).tensor().device(), Device{});
  EXPECT_THAT(floats_of(outputs[0]), ElementsAre(1, 2));
  EXPECT_THAT(floats_of(outputs[1]), ElementsAre(1, -2));
  EXPECT_THAT(floats_of(dropped), ElementsAre(0, 0));
}

TEST_P(BindingOn, EachRunReadsAndFillsTheValuesAtTheirAddresses) {
  const SharedValue x = floats({0, 0}).to(device), y = floats({0, 0}).to(device);
  binding.bind_input("x", SharedValue::at(DType::F32, {2}, device, x.address()));
  binding.bind_output("neg", SharedValue::at(DType::F32, {2}, device, y.address()));
  for (const float first : {3, 4}) {
    x.assign(floats({first, 1}));
    binding.synchronize_inputs();
    binding.run(session);
    binding.synchronize_outputs();
    EXPECT_THAT(floats_of(y), ElementsAre(-first, -1));
    EXPECT_EQ(binding.outputs().at(0).address(), y.address());
  }
}

TEST_P(BindingOn, ACacheThatGrewCanBeOverwrittenAndItsPastStays) {
  Session grow =
      open(model_of(DType::F32, {"past", "new"}, {{"Concat", {"past", "new"}, "present"}}, 4));
  IoBinding growing(grow);
  growing.bind_input("new", Tensor::copy_of<float>({-1, -2, -3, -4}, {1, 4}));
  growing.bind_output("present", device);
  std::vector<SharedValue> caches{Tensor(DType::F32, {0, 4}).to(device)};
  for (int step = 0; step < 3; ++step) {
    growing.bind_input("past", caches.back());
    growing.run(grow);
    caches.push_back(growing.outputs().at(0));
  }
  for (const SharedValue& cache : {caches[2], caches[3]}) {
    ASSERT_EQ(grows_on_device(cache.tensor()), device != Device{});
  }
  session = open(model_of(DType::F32, {"x"}, {{"Neg", {"x"}, "neg"}}, 4));
  binding.bind_input("x", caches[2]);
  binding.bind_output("neg", caches[2]);
  binding.run(session);
  EXPECT_THAT(floats_of(caches[2]), ElementsAre(1, 2, 3, 4, 1, 2, 3, 4));
  binding.run(session);
  EXPECT_THAT(floats_of(caches[2]), ElementsAre(-1, -2, -3, -4, -1, -2, -3, -4));

  caches[3].assign(Tensor(DType::F32, {3, 4}));
  EXPECT_THAT(floats_of(caches[3]), testing::Each(0));
  EXPECT_THAT(floats_of(caches[1]), ElementsAre(-1, -2, -3, -4));
}

TEST_P(BindingOn, NamesEachMistakeAndKeepsNoStaleResults) {
  const SharedValue x = floats({1, 2});
  binding.bind_input("x", x);
  expect_error(kInvalid, "no output is bound", [&] { binding.run(session); });
  const SharedValue constant(floats({0, 0}), SharedValue::Access::ReadOnly);
  expect_error(kInvalid, "read-only", [&] { binding.bind_output("neg", constant); });
  expect_error(kInvalid, "read-only", [&] { constant.assign(x.tensor()); });
  expect_error(kInvalid, "tensor", [&] { binding.bind_output("neg", SharedValue()); });
  binding.bind_output("neg");
  expect_error(kInvalid, "options", [&] { binding.run(session, {.outputs = {"abs"}}); });
  const std::atomic<bool> cancel = true;
  expect_error(ErrorCode::Cancelled, "cancel", [&] { binding.run(session, {.cancel = &cancel}); });

  binding.run(session);
  binding.bind_output("abs", floats({0}));
  expect_error(kInvalid, "'abs'", [&] { binding.run(session); });
  expect_error(kInvalid, "no outputs", [&] { binding.outputs(); });
  binding.clear_outputs();
  binding.bind_output("neg");
  binding.clear_inputs();
  expect_error(kInvalid, "'x' is missing", [&] { binding.run(session); });
}

TEST_P(BindingOn, AnotherThreadMayBindDuringRuns) {
  binding.bind_input("x", floats({1, 1}));
  binding.bind_output("abs");
  const std::jthread binder([&](const std::stop_token& stop) {
    for (float x = 1; !stop.stop_requested(); x = -x) {
      binding.bind_input("x", floats({x, x}));
      std::this_thread::yield();
    }
  });
  for (int run = 0; run < 20; ++run) {
    binding.run(session);
    EXPECT_THAT(floats_of(binding.outputs().at(0)), ElementsAre(1, 1));
  }
}

TEST(IoBinding, StringsAreReplacedInEveryCopyOfAValue) {
  const std::string model = model_of(DType::String, {"x"}, {{"Identity", {"x"}, "y"}});
  Session session(std::as_bytes(std::span(model)));
  const SharedValue x = Tensor({"a"}, {1}), y = Tensor({""}, {1});
  IoBinding binding(session);
  binding.bind_input("x", x);
  binding.bind_output("y", y);
  x.assign(Tensor({"sanderling"}, {1}));
  binding.run(session);
  EXPECT_THAT(y.tensor().strings(), ElementsAre("sanderling"));
  binding.bind_input("x", Tensor(std::vector<std::string>(2), {2}));
  expect_error(kInvalid, "output 'y': cannot store string[2]", [&] { binding.run(session); });
}

TEST(SharedValue, AHandleDiesWithItsValue) {
  const Device gpu{DeviceKind::WebGpu};
  SharedValue value = floats({1, 2}).to(gpu);
  void* handle = value.address();
  EXPECT_THAT(floats_of(SharedValue::at(DType::F32, {2}, gpu, handle)), ElementsAre(1, 2));
  expect_error(kInvalid, "float32[3]", [&] { SharedValue::at(DType::F32, {3}, gpu, handle); });
  value = SharedValue();
  expect_error(kInvalid, "live", [&] { SharedValue::at(DType::F32, {2}, gpu, handle); });
}

}  // namespace
}  // namespace sanderling
