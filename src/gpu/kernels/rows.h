// Teams of threads fold each row of a kernel's operand, the elements that differ only along some
// axes, into one item. The template `rows` says what each op adds.
#pragma once

#include <functional>

#include "gpu/code.h"

namespace sanderling::gpu {

/// The result has one element for each row, or one for each element of the operand.
enum class RowResult { Reduced, Elementwise };

/// In one dispatch, or for few long rows in two. `set_up` gives each its values for `file`.
void plan_rows(Kernel& kernel, std::string_view file, const std::vector<int>& axes,
               RowResult result, const std::function<void(Code&)>& set_up);

}  // namespace sanderling::gpu
