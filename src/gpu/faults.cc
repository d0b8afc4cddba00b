#include "gpu/faults.h"

#include <atomic>

#include "base/fail.h"

namespace sanderling::gpu {

Fault::Fault(std::string origin) : origin(std::move(origin)) {
  static std::atomic<uint32_t> last_number = 0;
  while (number == 0) number = ++last_number;
}

void Watchlist::check(uint32_t number, int32_t index) const {
  const auto found = faults_.find(number);
  if (found == faults_.end()) return;
  fail(ErrorCode::InvalidArgument, "{}: index {} is out of range", found->second->origin, index);
}

}  // namespace sanderling::gpu
