#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace sanderling::cuda {

/// ONNX Runtime's options for its CUDA provider. Those that mean nothing here are ignored.
struct Options {
  /// Throws InvalidArgument for a bad value, or for an option that it would be unsafe to ignore.
  explicit Options(const std::map<std::string, std::string>& given);

  int device = 0;
  bool tf32 = false;
  uint64_t memory_limit = UINT64_MAX;
  /// Whether the libraries' algorithms are timed, rather than chosen by their heuristics.
  bool race = true;
};

}  // namespace sanderling::cuda
