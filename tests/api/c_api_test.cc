#include "sanderling/c_api.h"

#include <gmock/gmock.h>

#include <span>

namespace {

using testing::HasSubstr;

/// "code: message", or nothing.
std::string outcome(SanderlingError* error) {
  if (!error) return "";
  const std::string text =
      sanderling_error_code(error) + std::string(": ") + sanderling_error_message(error);
  sanderling_error_release(error);
  return text;
}

TEST(CApi, RunsAModelAndNamesMistakes) {
  SanderlingOptions* options = nullptr;
  ASSERT_EQ(outcome(sanderling_options_create(&options)), "");
  EXPECT_EQ(outcome(sanderling_options_add_provider(options, "cpu")), "");
  EXPECT_EQ(outcome(sanderling_options_set(options, "dimension.batch", "2")), "");
  EXPECT_THAT(outcome(sanderling_options_set(options, "threads", "two")), HasSubstr("'two'"));
  EXPECT_THAT(outcome(sanderling_options_set(options, "speed", "1")),
              HasSubstr("no option 'speed'"));

  SanderlingSession* session = nullptr;
  EXPECT_THAT(outcome(sanderling_session_open("none.onnx", options, &session)),
              HasSubstr("no_such_file"));
  EXPECT_THAT(outcome(sanderling_session_open_bytes("<html>", 6, nullptr, &session)),
              HasSubstr("HTML"));
  EXPECT_THAT(outcome(sanderling_session_open(nullptr, options, &session)),
              HasSubstr("`path` is null"));
  ASSERT_EQ(
      outcome(sanderling_session_open("tests/training/released/model.onnx", options, &session)),
      "");
  sanderling_options_release(options);

  const SanderlingValueInfo* declared = sanderling_session_input(session, 0);
  EXPECT_EQ(sanderling_session_input(session, 1), nullptr);
  EXPECT_EQ(sanderling_value_type(declared), SANDERLING_FLOAT32);
  EXPECT_EQ(sanderling_value_rank(declared), 4);
  EXPECT_EQ(sanderling_value_length(declared, 0), 2);

  const int64_t shape[] = {2, 1, 4, 4};
  const float zeros[32] = {};
  SanderlingTensor* x = nullptr;
  EXPECT_THAT(outcome(sanderling_tensor_create(1, 4, shape, zeros, 4, &x)),
              HasSubstr("invalid_argument"));
  ASSERT_EQ(outcome(sanderling_tensor_create(1, 4, shape, zeros, sizeof(zeros), &x)), "");
  SanderlingTensor* y = nullptr;
  const auto run = [&](const char* input) {
    const char* output = "y";
    return outcome(sanderling_session_run(session, 1, &input, &x, 1, &output, &y));
  };
  EXPECT_THAT(run("image"), HasSubstr("its inputs are 'x'"));
  sanderling_session_set_cancelled(session, 1);
  EXPECT_THAT(run("x"), HasSubstr("cancelled:"));
  EXPECT_EQ(y, nullptr);
  sanderling_session_set_cancelled(session, 0);
  ASSERT_EQ(run("x"), "");
  sanderling_session_release(session);

  EXPECT_THAT(std::span(sanderling_tensor_shape(y), sanderling_tensor_rank(y)),
              testing::ElementsAre(2, 3));
  EXPECT_THAT(
      std::span(static_cast<const float*>(sanderling_tensor_data(y)), sanderling_tensor_count(y)),
      testing::Each(0));
  sanderling_tensor_release(x);
  sanderling_tensor_release(y);
}

TEST(CApi, HoldsStrings) {
  const char* words[] = {"été", ""};
  const int64_t length = 2;
  SanderlingTensor* tensor = nullptr;
  ASSERT_EQ(outcome(sanderling_tensor_create_strings(1, &length, words, 2, &tensor)), "");
  EXPECT_EQ(sanderling_tensor_type(tensor), SANDERLING_STRING);
  EXPECT_STREQ(sanderling_tensor_string(tensor, 0), "été");
  EXPECT_EQ(sanderling_tensor_string(tensor, 2), nullptr);
  EXPECT_EQ(sanderling_tensor_data(tensor), nullptr);
  sanderling_tensor_release(tensor);
}

}  // namespace
