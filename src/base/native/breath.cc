#include "base/breath.h"

namespace sanderling {

Task<> breathe() { co_return; }

}  // namespace sanderling
