// From a model's raw scores to its outputs. ONNX leaves much of this open, and the converters write
// for what ONNX Runtime does.
#pragma once

#include "onnx/ops/ml/common.h"

namespace sanderling::onnx::ml {

/// Numbered as in TreeEnsemble.
enum class Transform { None, Softmax, Logistic, SoftmaxZero, Probit };

Transform transform_of(const Attributes& node);

/// Of scores [rows, columns]. A single column takes only Probit.
Value transformed(Value scores, Transform transform);
/// [rows, 2] from the score [rows, 1] of the second of two classes, which is a probability or else
/// a margin around zero.
Value both_classes(Value score, Transform transform, bool is_probability);

/// [rows, 1]: the column of each row's first highest score.
Value best_of(Value scores);
/// [rows], for the classes' numbers or Bools [rows, 1].
Value labels_at(Value classes, const Tensor& labels);

}  // namespace sanderling::onnx::ml
