// The operators that pool each region of interest into a grid of bins.
#pragma once

#include "onnx/assembler.h"

namespace sanderling::onnx {

void roi_align(Expansion& node);
void max_roi_pool(Expansion& node);

}  // namespace sanderling::onnx
