// Operators that are written against ONNX Runtime's OrtCustomOp.
#pragma once

#include <mutex>

#include "ort/options.h"
#include "ort/value.h"

/// A kernel may keep it for as long as it lives.
struct OrtKernelInfo {
  /// What the operator declares, or where it leaves the type open, what the model does.
  sanderling::DType input_type(size_t index) const;
  sanderling::DType output_type(size_t index) const;

  const OrtCustomOp* op;
  sanderling::CustomNode node;
  OrtLogger logger;
  sanderling::ort::Settings config;

  /// The constant inputs that the kernel has asked for.
  struct Constants {
    std::mutex mutex;
    std::map<size_t, OrtValue> values;
  };
  std::shared_ptr<Constants> constants = std::make_shared<Constants>();
};

namespace sanderling::ort {

std::vector<CustomOperator> custom_operators_of(const OrtSessionOptions& options,
                                                const OrtLogger& logger);

}  // namespace sanderling::ort
