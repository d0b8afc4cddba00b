// What the fuzzers share.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/buffer.h"
#include "base/scalar.h"
#include "sanderling/sanderling.h"

namespace sanderling::fuzzing {

inline const SessionOptions kOptions = {
    .providers = {{"cpu"}}, .threads = 1, .memory_limit = 16 << 20, .log_level = LogLevel::Fatal};

/// Any error will do, but one that says that the fault is ours.
inline void expect_only_errors(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Internal) return;
    std::fprintf(stderr, "FINDING: %s\n", error.what());
    std::abort();
  }
}

/// A flag that is set soon from now, as a loop may be endless.
inline const std::atomic<bool>* patience() {
  static std::atomic<bool> over = false;
  static std::atomic<int> ticks_left = 0;
  [[maybe_unused]] static const bool started = [] {
    std::thread([] {
      for (;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) over = --ticks_left < 0;
    }).detach();
    return true;
  }();
  ticks_left = 5;
  over = false;
  return &over;
}

/// Small numbers, so that they serve as indices too. Each open axis has this length.
inline Tensor input_for(const ValueInfo& input, int64_t length) {
  std::vector<int64_t> shape;
  for (const Axis& axis : input.shape.value_or(std::vector<Axis>(2)))
    shape.push_back(axis.size.value_or(length));
  if (element_count(shape) > 1 << 14) fail(ErrorCode::Cancelled, "too large to be quick");
  if (input.dtype == DType::String)
    return {std::vector<std::string>(element_count(shape), "a b"), shape};
  const Tensor tensor(input.dtype == DType::Undefined ? DType::F32 : input.dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const Scalar value = cast_scalar((i + 1) % length, DType::I64, tensor.dtype());
    store_scalar(tensor.dtype(), value, &tensor.bytes()[i * size_of(tensor.dtype())]);
  }
  return tensor;
}

inline void train_once(TrainingSession session) {
  std::map<std::string, Tensor> inputs;
  for (const ValueInfo& input : session.train_model().inputs)
    inputs[input.name] = input_for(input, 2);
  session.train_step(inputs, {.cancel = patience()});
  session.optimizer_step();
  session.checkpoint();
  session.export_model();
}

}  // namespace sanderling::fuzzing
