// What this library exports.
#pragma once

#include <onnxruntime_c_api.h>

#include "sanderling/options.h"

extern "C" ORT_EXPORT const OrtApiBase* sanderling_ort_api_base();

namespace sanderling::ort {

/// Those of libraries that were written for ONNX Runtime, which stay loaded. Their kernels get the
/// options' config entries and log level.
ORT_EXPORT std::vector<CustomOperator> load_custom_operators(
    std::span<const std::filesystem::path> libraries, const SessionOptions& options);

}  // namespace sanderling::ort
