#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sanderling::cli {

/// The command line, as it was typed. The help texts in main.cc explain each field.
struct Arguments {
  bool json = false;
  bool check_devices = false;

  std::string model;
  std::vector<std::string> providers;
  std::vector<std::string> config;
  int threads = 0;
  bool no_fallback = false, no_fusion = false, verbose = false;

  std::vector<std::string> inputs;
  std::vector<std::string> dimensions, shapes, fills;
  bool random = false;
  uint64_t seed = 0;

  std::vector<std::string> fetches;
  std::string output;
  std::string format = "npy";

  std::optional<int> runs;
  int warmup = 3;
  bool on_device = false;
  std::string trace;
  int top = 25;

  std::vector<std::string> references;
  std::optional<double> tolerance;
  bool every_node = false;
};

}  // namespace sanderling::cli
