// What a session tells about itself, as JavaScript objects.
#pragma once

#include "sanderling/info.h"

#ifdef __EMSCRIPTEN__
#include "base/web/value.h"
#else
#include "js/node/value.h"
#endif

namespace sanderling::js {

Value report_value(const ValueInfo& value);
Value report_step(const StepInfo& step);
Value report_kernel(const KernelTime& kernel);
Value report_statistics(const Statistics& statistics);

}  // namespace sanderling::js
