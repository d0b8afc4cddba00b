#include "gpu/faults.h"

#include <atomic>

#include "base/fail.h"

namespace sanderling::gpu {

Fault::Fault(std::string origin) : origin(std::move(origin)) {
  static std::atomic<uint32_t> last_number = 0;
  while (number == 0) number = ++last_number;
}

void Watchlist::check(FaultWords words) const {
  const auto found = faults_.find(words.number);
  if (found == faults_.end()) return;
  fail(ErrorCode::InvalidArgument, "{}: index {} is out of range", found->second->origin,
       words.index);
}

}  // namespace sanderling::gpu
