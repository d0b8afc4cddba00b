// A kernel that meets an index out of range cannot throw. It leaves the index and a number in its
// queue's fault buffer, which the next wait reads.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace sanderling::gpu {

/// The node to blame for a number.
struct Fault {
  explicit Fault(std::string origin);
  std::string origin;
  uint32_t number = 0;  // never zero, which means no fault
};

/// What a fault buffer holds.
struct FaultWords {
  uint32_t number = 0;
  int32_t index = 0;
};

/// The faults that the work since the last wait can report.
class Watchlist {
 public:
  void add(const std::shared_ptr<const Fault>& fault) { faults_.try_emplace(fault->number, fault); }
  bool empty() const { return faults_.empty(); }
  /// Throws InvalidArgument if the number is listed. Any other was left by a run that had failed.
  void check(FaultWords words) const;

 private:
  std::map<uint32_t, std::shared_ptr<const Fault>> faults_;
};

}  // namespace sanderling::gpu
