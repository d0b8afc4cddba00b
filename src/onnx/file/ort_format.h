// ONNX Runtime's own format: an optimised graph as a FlatBuffer.
#pragma once

#include "onnx/file/model.h"
#include "onnx/file/weights.h"

namespace sanderling::onnx {

/// FlatBuffers' offsets reach no further.
constexpr uint64_t kMostOrtBytes = INT32_MAX - 1;

/// Large tensors become ranges of the model's source, of which `file` is the whole.
ModelDef parse_ort_format(std::span<const std::byte> file, Weights& weights);

}  // namespace sanderling::onnx
