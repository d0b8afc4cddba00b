// What a session tells about itself, as JavaScript objects.
#pragma once

#include "base/web/value.h"
#include "sanderling/info.h"

namespace sanderling::js {

Value report_value(const ValueInfo& value);
Value report_step(const StepInfo& step);
Value report_kernel(const KernelTime& kernel);
Value report_statistics(const Statistics& statistics);

}  // namespace sanderling::js
