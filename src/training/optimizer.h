#pragma once

#include "graph/stage.h"
#include "onnx/file/model.h"
#include "sanderling/training_options.h"

namespace sanderling::training {

struct UpdateRule : Optimizer {
  /// For AdamW.
  bool corrects_bias = true;
  /// ONNX Runtime's form of it adds epsilon before the correction, and decays after the update.
  bool corrects_rate = false;

  /// How many tensors it keeps for each parameter.
  size_t moments() const { return kind == Kind::AdamW ? 2 : momentum > 0 ? 1 : 0; }
};

/// Both throw if a setting is out of range.
UpdateRule rule_of(const Optimizer& optimizer);
/// The one in ONNX Runtime's optimizer model.
UpdateRule rule_in(const onnx::GraphDef& graph);
void check_learning_rate(double rate);

/// It takes each parameter with its gradient and moments, and last the factors. It gives each
/// parameter with its moments.
std::unique_ptr<FrontEnd> update_model(const UpdateRule& rule, size_t parameters);
/// What changes from step to step. The first step is 1.
Tensor update_factors(const UpdateRule& rule, double rate, int64_t step);

}  // namespace sanderling::training
