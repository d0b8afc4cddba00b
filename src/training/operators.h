// The operators that only training puts into a model.
#pragma once

#include "onnx/table.h"

namespace sanderling::training {

constexpr const char* kDomain = "sanderling.training";

/// CrossEntropy, MeanSquaredError, BinaryCrossEntropy and MeanAbsoluteError take a prediction and
/// its target. BatchNormalization is ONNX's in training mode. Dropout is ONNX's, on by default and
/// with a fourth input, a U32 that differs in each step.
extern const onnx::Family kOperators;

/// The axis of a prediction that holds its classes.
int class_axis_of(int rank, std::optional<int64_t> chosen);

}  // namespace sanderling::training
