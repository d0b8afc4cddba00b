#pragma once

#include <chrono>
#include <filesystem>
#include <mutex>

#include "sanderling/info.h"

namespace sanderling::ort {

/// Kernel times over many runs, for a Chrome trace. Any thread may use it.
class Trace {
 public:
  using Clock = std::chrono::system_clock;

  explicit Trace(std::filesystem::path prefix) : prefix_(std::move(prefix)) {}

  Clock::time_point start() const { return start_; }
  bool is_open() const;
  /// For a run that ends now.
  void add_run(Clock::time_point start, std::vector<KernelTime> kernels);
  /// Writes the file and gives its name, which is empty if that was done before.
  std::string finish();

 private:
  struct Run {
    Clock::time_point start, end;
    std::vector<KernelTime> kernels;
  };

  const std::filesystem::path prefix_;
  const Clock::time_point start_ = Clock::now();
  mutable std::mutex mutex_;
  bool is_open_ = true;
  std::vector<Run> runs_;
};

}  // namespace sanderling::ort
