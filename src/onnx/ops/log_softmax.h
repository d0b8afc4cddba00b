#pragma once

#include "onnx/ops/common.h"

namespace sanderling::onnx {

/// A class that is nearly certain has a logarithm near zero, which the rounding of the kernel's sum
/// would swamp. So that one is found from the chances of the others, as a series of log(1 - x).
inline Value log_softmax(Value x, int64_t axis) {
  const Value rough = softmax(widen(x), axis, true);
  const Value is_certain = less(x.dtype() == DType::F64 ? -1e-5 : -1e-2, rough);
  const Value rest =
      reduce(op::Reduce::Sum, select(is_certain, 0, apply(Opcode::Exp, rough)), {axis});
  return cast(select(is_certain, -rest * (1 + rest * (0.5 + rest / 3)), rough), x.dtype());
}

}  // namespace sanderling::onnx
