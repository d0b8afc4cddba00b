// What Reduce, ArgReduce, Norm and Softmax share: teams of threads fold each row of the operand,
// the elements that differ only along some axes, into one item. rows.wgsl says what a kernel adds.
#pragma once

#include "providers/webgpu/shader.h"

namespace sanderling::webgpu {

/// The result has one element for each row, or one for each element of the operand.
enum class RowResult { Reduced, Elementwise };

/// Plans the kernel, in one dispatch or for few long rows in two. `set_up` gives each its values
/// for `file`. It binds one buffer more than the node has.
void plan_rows(Kernel& kernel, std::string_view file, const std::vector<int>& axes,
               RowResult result, const std::function<void(Shader&)>& set_up);

}  // namespace sanderling::webgpu
