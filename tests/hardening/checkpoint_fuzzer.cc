// Goes on from a checkpoint for one step, or reads an adapter. It runs in the repository's root.
#include "fuzzing.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sanderling::fuzzing;
  static const std::filesystem::path model =
      std::filesystem::canonical("tests/training/released/model.onnx");
  const std::span checkpoint = std::as_bytes(std::span(data, size));
  expect_only_errors([&] { train_once({model, {.loss = "cross_entropy"}, kOptions, checkpoint}); });
  expect_only_errors([&] { sanderling::AdapterFile::parse(checkpoint).serialize(); });
  return 0;
}
