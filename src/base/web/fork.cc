// WebAssembly does not fork.
#include "base/fork.h"

namespace sanderling {

uint32_t fork_count() { return 0; }
void ForkDelay::begin(Patience) {}
void ForkDelay::end(Patience) {}
bool is_inherited(DeviceKind) { return false; }
void claim_driver(DeviceKind) {}

}  // namespace sanderling
