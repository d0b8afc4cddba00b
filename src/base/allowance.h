#pragma once

#include <algorithm>
#include <vector>

#include "base/memory.h"

namespace sanderling {

/// Counts a container that grows against the memory limit, for as long as this lives.
class Allowance {
 public:
  /// Call it before the container comes to take `bytes` in all. Throws OutOfMemory.
  void cover(uint64_t bytes) {
    if (bytes <= covered_) return;
    // A little ahead, so that most calls cost only the comparison.
    const uint64_t more = std::max(bytes - covered_, covered_ / 16);
    charges_.push_back(charge_host_memory(std::min<uint64_t>(more, SIZE_MAX)));
    covered_ += more;
  }

 private:
  uint64_t covered_ = 0;
  std::vector<std::shared_ptr<void>> charges_;
};

}  // namespace sanderling
