#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sanderling/custom_operator.h"

namespace sanderling {

class LoraAdapter;

/// Numbered as in ONNX Runtime.
enum class LogLevel { Verbose, Info, Warning, Error, Fatal };

struct ProviderChoice {
  /// "cpu", "webgpu" or "cuda", or ONNX Runtime's name for one of them.
  std::string name;
  std::map<std::string, std::string> options = {};
};

struct SessionOptions {
  /// In order of preference. If empty: a hardware GPU when the model is big enough to gain from
  /// one, else the CPU.
  std::vector<ProviderChoice> providers;
  /// CPU threads, the caller's included. Zero means one for each core.
  int threads = 0;
  /// The most bytes that the session's tensors may take, on the host and the GPU together. Past it,
  /// a call fails with ErrorCode::OutOfMemory. Zero means the container's or machine's memory.
  uint64_t memory_limit = 0;
  /// Off, every operator runs by itself, unfused and by the plain algorithm.
  bool optimize = true;
  /// The same inputs give the same bits, in every run and every process on this device.
  bool deterministic = false;
  /// Fixes input dimensions by the names that the model gives them.
  std::map<std::string, int64_t> dimensions;
  /// Values from inside the main graph to return after the model's own outputs.
  std::vector<std::string> extra_outputs;
  /// Config entries such as "session.disable_cpu_ep_fallback", which docs/python.md lists.
  std::map<std::string, std::string> config;
  LogLevel log_level = LogLevel::Warning;
  /// Takes log messages in place of standard error.
  std::function<void(LogLevel, const std::string&)> on_log;
  /// Called as weights are loaded, with the bytes done and the bytes in all.
  std::function<void(uint64_t done, uint64_t total)> on_progress;

  // The rest is for Session alone. It holds these tensors, whose elements must not change.

  /// Each takes the place of any initializer of its name, whose type and shape it must have.
  std::map<std::string, Tensor> initializers;
  /// The same, but it is an error if the main graph has none of that name.
  std::map<std::string, Tensor> external_initializers;
  /// The bytes of external data files, by the names that the model has for them.
  std::map<std::string, Tensor> external_files;
  std::vector<CustomOperator> custom_operators;
  /// Where to write the model as it was loaded, with those tensors in it.
  std::filesystem::path save_model_as;
};

struct RunOptions {
  /// The outputs to return, in this order. If empty, all of them.
  std::vector<std::string> outputs;
  /// Outputs to leave on a device. The others come back on the CPU.
  std::map<std::string, Device> output_devices;
  /// Outputs to write into the caller's own tensors, which must have their types and shapes.
  std::map<std::string, Tensor> output_tensors;
  /// Off, a run that leaves all its outputs on its GPU returns as soon as their work is queued. If
  /// that fails, the error comes from whatever next waits for them or for what is made of them.
  bool wait = true;
  /// Set it from any thread to end the run with ErrorCode::Cancelled.
  const std::atomic<bool>* cancel = nullptr;
  /// Receives each kernel's time. Timing slows the run.
  std::vector<KernelTime>* profile = nullptr;
  /// Their parameters are further inputs of the run. No two may have the same one.
  std::vector<const LoraAdapter*> adapters;
};

}  // namespace sanderling
