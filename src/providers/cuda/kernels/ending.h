// How a step's epilogue meets a library's routine: inside it, or as a map that follows.
#pragma once

#include "providers/cuda/target.h"

namespace sanderling::cuda {

/// The tensors of an Ending, in the result's shape. A bias varies only along the last axis.
struct Terms {
  std::optional<View> residual, bias;
  bool relu = false;

  /// Appends the residual and the bias, if there are any.
  std::vector<View> after(std::vector<View> tensors) const;
  bool empty() const { return !residual && !bias && !relu; }
};

/// Adds a call that computes the op into `y` and applies the terms; or adds nothing and gives
/// false.
using Attempt = std::function<bool(const View& y, const Terms& terms)>;

/// Computes the step's result with such a call. If that fails, it drops all the kernel's
/// dispatches. `type` is that of the op's own result.
bool call_library(Kernel& kernel, const std::string& name, DType type, const Attempt& attempt);
/// For an epilogue such as ReLU6's, on a result of the op's own type: the call goes as far as the
/// Relu, and a map applies the ceiling. If that fails, it adds nothing.
bool call_below_ceiling(Kernel& kernel, const std::string& name, const Attempt& attempt);
/// As call_library, for cuBLASLt, which can also add F32 terms to a product of narrower floats.
bool call_product(Kernel& kernel, const std::string& name, DType type, const Attempt& attempt);

}  // namespace sanderling::cuda
