#include "base/breath.h"

#include "base/web/value.h"

namespace sanderling {

namespace host {
/// Gives a promise, or nothing if the work may go on.
SANDERLING_IMPORT("breathe") js::Handle breathe();
}  // namespace host

Task<> breathe() {
  if (const js::Handle promise = host::breathe()) co_await js::Value::take(promise);
}

}  // namespace sanderling
