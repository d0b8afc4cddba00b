#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "gpu/kernel.h"

namespace sanderling::gpu {

/// The leaning that won each race on one device, by Kernel::problem. Any thread may use it.
class Tunings {
 public:
  std::optional<Leaning> find(size_t problem) const;
  void settle(size_t problem, Leaning winner);
  /// Changes when a kernel that was chosen earlier may have lost.
  uint32_t epoch() const { return epoch_; }

  std::string text() const;
  /// Adds what such a text has for other problems, up to any damage in it.
  void read(std::string_view text);

 private:
  mutable std::mutex mutex_;
  std::map<size_t, Leaning> winners_;
  std::atomic<uint32_t> epoch_ = 0;
};

/// Kernel::problem, for one without a leaning.
size_t problem_of(const Kernel& kernel);

/// Takes the next number, and the space after it, from a stored text. Gives zero if there is none.
size_t take_number(std::string_view& text);

}  // namespace sanderling::gpu
