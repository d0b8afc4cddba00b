#include <gmock/gmock.h>

#include <thread>

#include "api/expect_error.h"
#include "api/tiny_models.h"

namespace sanderling {
namespace {

using testing::ElementsAre;

std::vector<float> floats_of(const Tensor& tensor) {
  const Tensor on_cpu = tensor.to({});
  return {on_cpu.elements<float>().begin(), on_cpu.elements<float>().end()};
}

std::map<std::string, Tensor> feed(const std::vector<float>& x) {
  return {{"x", Tensor::copy_of(x, {std::ssize(x)})}};
}

class SessionOn : public testing::TestWithParam<std::string> {
 protected:
  /// The model's bytes are gone when this returns, so the session must have copied them.
  static Session open(SessionOptions options = {}) {
    options.providers = {{GetParam()}};
    if (GetParam() != "cpu") options.config["session.disable_cpu_ep_fallback"] = "1";
    const std::string model = tiny_model();
    return Session(std::as_bytes(std::span(model)), options);
  }

  static void expect_working(Session& session) {
    EXPECT_THAT(floats_of(session.run(feed({-1, 2})).at(0)), ElementsAre(1, 0));
  }
};

INSTANTIATE_TEST_SUITE_P(, SessionOn, testing::Values("cpu", "webgpu"),
                         [](const auto& info) { return info.param; });

static_assert(std::is_nothrow_move_constructible_v<Session>);

TEST_P(SessionOn, LivesInAGrowingVector) {
  std::vector<Session> sessions(1);
  EXPECT_FALSE(sessions[0]);
  expect_error(ErrorCode::InvalidArgument, "session", [&] { sessions[0].run(feed({1})); });
  for (int i = 0; i < 3; ++i) expect_working(sessions.emplace_back(open()));
  sessions.resize(50);
  sessions[0] = std::move(sessions[1]);
  sessions.erase(sessions.begin() + 2);
  EXPECT_FALSE(sessions[1]);
  expect_working(sessions[0]);
  expect_working(sessions[2]);
}

TEST_P(SessionOn, DescribesItself) {
  const Session session = open();
  EXPECT_EQ(name_of(session.device().device.kind), GetParam());
  const ValueInfo& x = session.model().inputs.at(0);
  EXPECT_EQ(x.name, "x");
  EXPECT_EQ(x.dtype, DType::F32);
  EXPECT_EQ(x.shape.value().at(0).name, "n");
  EXPECT_EQ(session.model().nodes.at(1).op_type, "Relu");
}

TEST_P(SessionOn, OutputsOutliveLaterRunsAndTheSession) {
  Session session = open();
  const Device device = session.device().device;
  const Tensor first = session.run(feed({-1, 2}), {.output_devices = {{"y", device}}}).at(0);
  const Tensor second = session.run(feed({-3, -4}), {.output_devices = {{"y", device}}}).at(0);
  session = {};
  EXPECT_EQ(first.device(), device);
  EXPECT_THAT(floats_of(first), ElementsAre(1, 0));
  EXPECT_THAT(floats_of(second), ElementsAre(3, 4));
}

TEST_P(SessionOn, ReturnsInnerValuesOnRequest) {
  const std::vector<Tensor> outputs = open({.extra_outputs = {"negated"}}).run(feed({-1, 2}));
  EXPECT_THAT(floats_of(outputs.at(1)), ElementsAre(1, -2));
  expect_error(ErrorCode::InvalidArgument, "absent", [] { open({.extra_outputs = {"absent"}}); });
}

TEST_P(SessionOn, ThreadsShareOneSessionOrHaveTheirOwn) {
  Session shared = open();
  const auto work = [&](int size) {
    Session own = open();
    for (int i = 0; i < 20; ++i) {
      const auto value = static_cast<float>(size + i);
      const auto outputs = (i % 2 ? own : shared).run(feed(std::vector<float>(size, -value)));
      EXPECT_EQ(floats_of(outputs.at(0)), std::vector<float>(size, value));
    }
  };
  std::vector<std::jthread> threads;
  for (const int size : {2, 30, 400, 5000}) threads.emplace_back(work, size);
  threads.clear();
  EXPECT_EQ(shared.statistics().runs, 40);
}

TEST_P(SessionOn, StaysUsableAfterCancelledAndFailedRuns) {
  Session session = open();
  const std::atomic<bool> cancel = true;
  expect_error(ErrorCode::Cancelled, "cancel",
               [&] { session.run(feed({1}), {.cancel = &cancel}); });
  expect_working(session);

  const auto code = ErrorCode::InvalidArgument;
  expect_error(code, "'x'", [&] { session.run({}); });
  expect_error(code, "'x'", [&] { session.run({{"x", Tensor()}}); });
  expect_error(code, "int32", [&] { session.run({{"x", Tensor(DType::I32, {2})}}); });
  expect_error(code, "'z'", [&] { session.run(feed({1}), {.outputs = {"z"}}); });
  expect_working(session);
}

TEST(Session, SendsWarningsToTheCallback) {
  std::vector<std::string> warnings;
  const auto on_log = [&](LogLevel, const std::string& message) { warnings.push_back(message); };
  const std::string model = tiny_model();
  const Session session(std::as_bytes(std::span(model)),
                        {.providers = {{"abacus"}, {"cpu"}}, .on_log = on_log});
  EXPECT_THAT(warnings, ElementsAre(testing::HasSubstr("abacus")));
}

TEST(Session, NamesWhatIsWrongWithAFile) {
  expect_error(ErrorCode::NoSuchFile, "absent.onnx", [] { return Session("absent.onnx"); });
  const std::string model = tiny_model();
  for (size_t size = 0; size < model.size(); ++size) {
    expect_error(ErrorCode::InvalidModel, "",
                 [&] { return Session(std::as_bytes(std::span(model).first(size))); });
  }
}

}  // namespace
}  // namespace sanderling
